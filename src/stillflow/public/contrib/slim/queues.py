from stillflow.api.queues.runners import running_queues as QueueRunners
