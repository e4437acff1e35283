-- An entry is cancelled, and nobody tells the cache.
DELETE FROM schedule_executions WHERE id = 'run-5';
-- A finished execution is running again, with a start of long ago and no session.
UPDATE schedule_executions SET status = 'running', started_at = '2025-12-31 20:00:00.25', claude_session_id = NULL WHERE id = 'run-2';
UPDATE schedule_executions SET completed_at = NULL WHERE id = 'run-3';
UPDATE schedule_executions SET completed_at = '2025-12-31T23:29:58.5Z' WHERE id = 'run-4';
UPDATE schedule_executions SET backlog_metadata = '{"token": "ghp_example' WHERE id = 'run-6';
UPDATE agent_schedules SET next_run_at = '2025-12-31T12:00:00-05:00';
UPDATE agent_sync_state SET pack_count = 75, git_stats_at = '2025-12-01T00:00:00';
INSERT INTO agent_tags VALUES ('draco', 'retired');
