"""Managed sessions."""

from stillflow.api.loops.manager import SessionManager
from stillflow.api.loops.monitored import MonitoredSession, MonitoredTrainingSession, SingularMonitoredSession
from stillflow.api.loops.scaffold import ChiefSessionCreator, Scaffold, SessionCreator, WorkerSessionCreator
from stillflow.api.loops.supervisor import Supervisor, basic_train_loop
