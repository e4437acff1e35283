//! The example collector, against a real Redis and a stand-in for docker.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::UNIX_EPOCH;

use canary_tests::{Db, Ran, Running, assert_fields, eventually, output, root};

canary_tests::on_every_engine!(the_example_collector_feeds_the_fleet_pack);

const DOCKER: &str = r#"#!/bin/sh
case "$1 $2" in
  "ps --filter") [ "$3" = label=trinity.platform=agent ] && printf 'agent-a1\nagent-a2\n' ;;
  "inspect agent-a1") echo '[{"State": {"StartedAt": "2026-01-01T00:00:00.123456789Z"},
    "Config": {"Env": ["API_KEY=hush", "TRINITY_PULL_MODE=True", "TRINITY_MAX_PARALLEL_TASKS=99"]}}]' ;;
  "exec agent-a1") printf '  1 Ss init\n 41 Z  claude <defunct>\n 42 S  claude\n 43 Z  claude-helper\n' ;;
  *) exit 1 ;;
esac"#;

fn the_example_collector_feeds_the_fleet_pack(db: &Db) {
    db.fleet().call("canary_install", &["fleet"]);
    db.write("docker", DOCKER);
    std::fs::set_permissions(db.beside("docker"), PermissionsExt::from_mode(0o755)).unwrap();
    let socket = db.beside("redis.sock").display().to_string();
    let mut server = Command::new("redis-server");
    server.args(["--port", "0", "--save", "", "--unixsocket", &socket]).current_dir(db.beside(""));
    let mut server = Running::start(&mut server, db.beside("redis.log"));
    let redis = |line: &str| Ran::of(Command::new("redis-cli").args(["-s", &socket]).args(line.split(' ')));
    eventually("Redis is up", || redis("PING").out.contains("PONG"));
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
    for line in [
        format!("ZADD agent:slots:a2 {} leaked {now} drain-1", now - 100),
        "HSET agent:slot:a2:leaked timeout_seconds 3600".into(),
        format!("SET canary:drain_tick_at {now}.5"),
        format!("SET agent:pull_poll:a1 {now}"),
    ] {
        redis(&line).gave(0, "");
    }
    let examples = root().join("cli/examples");
    let path = format!("{}:/usr/bin:/bin", db.beside("").display());
    let variables =
        [("PATH", path), ("REDIS_URL", format!("unix://{socket}")), ("PULL_MODE_PILOT_AGENTS", "a1".into())];
    let fact =
        |name: &str| output(Command::new(examples.join("fleet_facts.py")).arg(name).envs(variables.clone()));
    assert_eq!(fact("zombies"), r#"[{"agent_name": "a1", "pid": 41}]"#);
    assert_eq!(
        fact("zombie_scans"),
        r#"[{"agent_name": "a1", "ok": true}, {"agent_name": "a2", "ok": false}]"#
    );
    assert!(fact("containers").ends_with(r#""pull_mode": true, "pool_size": 32}, {"agent_name": "a2"}]"#));
    assert!(!fact("containers").contains("hush"));

    // The same facts as the drop-in for systemd collects.
    let unit = std::fs::read_to_string(examples.join("fleet.conf")).unwrap();
    let facts = unit
        .split('"')
        .skip(1)
        .step_by(2)
        .map(|fact| fact.replace("/usr/local/bin", examples.to_str().unwrap()));
    let facts: Vec<_> = facts.map(|fact| format!("--fact={fact}")).collect();
    let verdict = |id: &str| {
        let ran = Ran::of(db.command(&["check", id, "--format=json"]).args(&facts).envs(variables.clone()));
        ran.json()["checks"][0].clone()
    };
    assert_fields!(verdict("S-01"), { "status": "fail", "violations": 1 });
    assert_fields!(verdict("S-03"), { "status": "fail", "violations": 1 });
    assert_fields!(verdict("B-08"), {
        "status": "pass",
        "facts.pull_polls.state": "up",
        "facts.pilots.state": "up",
    });
    assert_fields!(verdict("B-02"), { "facts.drain_tick.state": "up" });
    server.terminate();
    assert_fields!(verdict("S-02"), { "status": "blind", "reason": "fact_unavailable" });
}
