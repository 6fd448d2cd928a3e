from stillflow.api.queues.staging import StagingArea
