from stillflow.api.slim.providers import prefetch_queue
