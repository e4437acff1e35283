// Uses the installed npm package on the fleet in app.db.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import Database from "better-sqlite3";
import { check, getLoadablePath, load } from "canary-sqlite";

assert(getLoadablePath().startsWith(process.cwd()));
assert(existsSync(getLoadablePath().replace(/canary\.\w+$/, "index.d.ts")));

const eager = new Database("app.db").exec("BEGIN");
load(eager, { packs: ["fleet"], migrate: "ALTER TABLE agent_ownership ADD COLUMN note TEXT" });
eager.close();

const db = new Database("app.db");
load(db);
assert.equal(db.prepare("SELECT count(*) FROM canary_invariants").pluck().get(), 19);
assert.equal(db.prepare("SELECT count(note) FROM agent_ownership").pluck().get(), 0);

const counts =
  (...readings) =>
  async () => ({ queued_counts: [{ agent_name: "a1", count: readings.shift() ?? assert.fail() }] });
assert.equal((await check(db, "B-01")).status, "pass");
assert.equal((await check(db, "B-01", counts(1n))).status, "pass");
assert.equal((await check(db, "B-01", counts(5, 1))).status, "pass");
assert.equal((await check(db, "B-01", counts(5, 5))).status, "fail");
await assert.rejects(check(db, "B-01", counts(NaN)), RangeError);

// This SQLite has no progress handler.
const limited = await check(db, "B-01", undefined, { timeout_ms: 1000 });
assert.equal(limited.reason, "unsupported");
assert.match(limited.message, /timeout_ms needs a progress handler/);

db.exec("SELECT canary_uninstall('fleet'); ALTER TABLE agent_ownership DROP COLUMN note");
console.log("done");
