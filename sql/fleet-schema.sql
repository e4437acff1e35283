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

CREATE TABLE agent_schedules (
    id TEXT PRIMARY KEY, agent_name TEXT NOT NULL, enabled INTEGER DEFAULT 1, next_run_at TEXT, deleted_at TEXT
);
CREATE INDEX agent_schedules_agent_name ON agent_schedules (agent_name);
CREATE INDEX agent_schedules_enabled ON agent_schedules (enabled);
CREATE INDEX agent_schedules_deleted_at ON agent_schedules (deleted_at) WHERE deleted_at IS NOT NULL;

CREATE TABLE agent_sync_state (
    agent_name TEXT PRIMARY KEY, git_dir_bytes BIGINT, pack_count INTEGER, loose_objects INTEGER,
    maintenance_failures INTEGER, git_stats_at TEXT, last_sync_at TEXT
);

CREATE TABLE agent_git_config (agent_name TEXT NOT NULL UNIQUE, sync_enabled INTEGER DEFAULT 1);

CREATE TABLE system_settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE agent_sharing (id INTEGER PRIMARY KEY, agent_name TEXT NOT NULL);
CREATE INDEX agent_sharing_agent_name ON agent_sharing (agent_name);

CREATE TABLE agent_skills (id INTEGER PRIMARY KEY, agent_name TEXT NOT NULL);
CREATE INDEX agent_skills_agent_name ON agent_skills (agent_name);

CREATE TABLE agent_tags (agent_name TEXT NOT NULL, tag TEXT NOT NULL, PRIMARY KEY (agent_name, tag));

CREATE TABLE agent_shared_files (id TEXT PRIMARY KEY, agent_name TEXT NOT NULL);
CREATE INDEX agent_shared_files_agent_name ON agent_shared_files (agent_name);

CREATE TABLE agent_public_links (id TEXT PRIMARY KEY, agent_name TEXT NOT NULL);
CREATE INDEX agent_public_links_agent_name ON agent_public_links (agent_name);

CREATE TABLE agent_reports (id TEXT PRIMARY KEY, agent_name TEXT NOT NULL);
CREATE INDEX agent_reports_agent_name ON agent_reports (agent_name);

CREATE TABLE chat_sessions (id TEXT PRIMARY KEY, agent_name TEXT NOT NULL, status TEXT);
CREATE INDEX chat_sessions_agent_name ON chat_sessions (agent_name);
CREATE INDEX chat_sessions_status ON chat_sessions (status);

CREATE TABLE operator_queue (id TEXT PRIMARY KEY, agent_name TEXT NOT NULL, status TEXT);
CREATE INDEX operator_queue_agent_name ON operator_queue (agent_name);
CREATE INDEX operator_queue_status ON operator_queue (status);

CREATE TABLE access_requests (id TEXT PRIMARY KEY, agent_name TEXT NOT NULL, status TEXT NOT NULL);
CREATE INDEX access_requests_agent_name ON access_requests (agent_name, status);

CREATE TABLE mcp_api_keys (id TEXT PRIMARY KEY, agent_name TEXT, scope TEXT);
CREATE INDEX mcp_api_keys_agent_name ON mcp_api_keys (agent_name);
