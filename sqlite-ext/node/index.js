"use strict";

const { join } = require("node:path");

/** @type {typeof import("./index").getLoadablePath} */
function getLoadablePath() {
  return join(__dirname, process.platform === "darwin" ? "canary.dylib" : "canary.so");
}

/**
 * @param {import("./index").Connection} connection
 * @param {string} name
 * @param {string[]} args
 */
function call(connection, name, ...args) {
  const sql = `SELECT ${name}(${args.map(() => "?").join(", ")}) AS result`;
  // A connection may be set to give its rows as arrays.
  const row = /** @type {Record<string, string>} */ (connection.prepare(sql).get(...args));
  return JSON.parse(Object.values(row)[0]);
}

/** @type {typeof import("./index").load} */
function load(connection, { packs = [], migrate } = {}) {
  try {
    connection.loadExtension(getLoadablePath());
  } catch (cause) {
    if (/** @type {{ code?: string }} */ (cause).code !== "ERR_INVALID_STATE") throw cause;
    throw new Error("canary needs an open DatabaseSync that was made with { allowExtension: true }", { cause });
  }
  if (packs.length === 0 && migrate === undefined) return;
  // A driver may have opened a transaction that nobody asked for, and a pool would roll that back.
  const commit = () => (connection.inTransaction || connection.isTransaction) && connection.exec("COMMIT");
  commit();
  if (migrate !== undefined) call(connection, "migrate_if_needed", migrate, '{"apply": true}');
  for (const pack of [packs].flat()) call(connection, "canary_install", pack);
  commit();
}

/**
 * JSON would refuse a BigInt, and turn NaN into a null, which a check may skip.
 * @param {string} key
 * @param {unknown} value
 */
function plain(key, value) {
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) {
    throw new RangeError(`the number in "${key}" can't be passed exactly`);
  }
  return value;
}

/** @type {typeof import("./index").check} */
async function check(connection, id, facts, options = {}) {
  const judge = async () => {
    const given = facts ? { ...options, facts: await facts() } : options;
    return call(connection, "canary_check", id, JSON.stringify(given, plain));
  };
  const verdict = await judge();
  return verdict.status === "fail" && facts ? judge() : verdict;
}

module.exports = { check, getLoadablePath, load };
