-- A healthy fleet at 2026-01-01T00:00:00Z, whose application counts its queue through a cache.
INSERT INTO agent_ownership (agent_name) VALUES ('atlas'), ('borealis'), ('cygnus');
INSERT INTO schedule_executions (id, agent_name, status, started_at, completed_at, queued_at, backlog_metadata, claude_session_id)
VALUES ('run-1', 'atlas', 'running', '2025-12-31T23:50:00Z', NULL, NULL, NULL, 'session-1'),
       ('run-2', 'atlas', 'success', '2025-12-31T23:30:00Z', '2025-12-31T23:40:00Z', NULL, NULL, 'session-2'),
       ('run-3', 'cygnus', 'success', '2025-12-31T23:30:00Z', '2025-12-31T23:40:00Z', NULL, NULL, 'session-3'),
       ('run-4', 'cygnus', 'failed', '2025-12-31T23:30:00Z', '2025-12-31T23:40:00Z', NULL, NULL, 'session-4'),
       ('run-5', 'atlas', 'queued', '2025-12-31T23:55:00Z', NULL, '2025-12-31T23:55:00Z', '{}', NULL),
       ('run-6', 'borealis', 'queued', '2025-12-31T23:55:00Z', NULL, '2025-12-31T23:55:00Z', '{}', NULL);
INSERT INTO agent_schedules (id, agent_name, next_run_at) VALUES ('nightly', 'atlas', '2025-12-31T21:00:00-05:00');
INSERT INTO agent_git_config (agent_name) VALUES ('atlas');
INSERT INTO agent_sync_state (agent_name, pack_count, git_stats_at) VALUES ('atlas', 12, '2025-12-31T23:00:00');

CREATE TABLE count_cache AS
SELECT agent_name, count(*) AS count FROM schedule_executions WHERE status = 'queued' GROUP BY agent_name;
CREATE VIEW queued_counts AS SELECT * FROM count_cache;
