-- The columns and indexes that the fleet pack reads, for the demo, the tests and the benchmarks.
-- It is valid on both engines.
CREATE TABLE agent_ownership (
    agent_name TEXT NOT NULL UNIQUE,
    max_parallel_tasks INTEGER DEFAULT 3,
    execution_timeout_seconds INTEGER DEFAULT 3600,
    deleted_at TEXT
);
CREATE INDEX ownership_deleted ON agent_ownership (deleted_at) WHERE deleted_at IS NOT NULL;

CREATE TABLE schedule_executions (
    id TEXT PRIMARY KEY,
    agent_name TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at TEXT NOT NULL,
    completed_at TEXT,
    queued_at TEXT,
    backlog_metadata TEXT,
    claude_session_id TEXT,
    lease_expires_at TEXT
);
CREATE INDEX executions_agent ON schedule_executions (agent_name);
CREATE INDEX executions_status ON schedule_executions (status);
CREATE INDEX executions_started ON schedule_executions (started_at DESC);
CREATE INDEX executions_agent_started ON schedule_executions (agent_name, started_at DESC);
CREATE INDEX executions_queued ON schedule_executions (agent_name, queued_at) WHERE status = 'queued';
CREATE INDEX executions_completed ON schedule_executions (completed_at)
    WHERE status IN ('success', 'failed', 'cancelled', 'skipped');
