"""`tensorflow.tools.docs.doc_controls`."""

from stillflow.api.extending.exports import for_documentation as do_not_doc_inheritable
from stillflow.api.extending.exports import for_documentation as do_not_generate_docs
from stillflow.api.extending.exports import for_documentation as for_subclass_implementers
