from stillflow.api.queues.runners import QueueRunner, add_queue_runner, start_queue_runners
