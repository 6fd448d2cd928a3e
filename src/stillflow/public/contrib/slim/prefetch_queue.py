from stillflow.frameworks.slim.providers import prefetch_queue
