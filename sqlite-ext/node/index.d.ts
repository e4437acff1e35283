/** What canary needs of a connection, as better-sqlite3 and node:sqlite have it. */
export interface Connection {
  loadExtension(path: string): unknown;
  prepare(sql: string): { get(...args: string[]): unknown };
  exec(sql: string): unknown;
  readonly inTransaction?: boolean;
  readonly isTransaction?: boolean;
}

export type Severity = "critical" | "major" | "minor";
export type Fact = readonly object[] | { rows: readonly object[]; observed_at?: string | Date } | { error: string };
export type Facts = Record<string, Fact>;

export interface Verdict {
  id: string;
  name: string;
  status: "pass" | "fail" | "pending" | "blind" | "error";
  severity: Severity;
  reason: string | null;
  message: string;
  violations: number;
  /** How many more are known, and don't count. */
  accepted: number;
  evaluation: "full" | "incremental";
  /** This and the next two are for a tracked check. */
  rechecked?: number;
  why_full?: string;
  missed?: number;
  /** For a rule. */
  examined?: number;
  sample: { key: unknown[]; severity: Severity; reason: string | null; evidence: Record<string, unknown> }[];
  confirmed: boolean;
  facts: Record<string, { state: "up" | "unavailable" | "stale" | "not_read"; from: string | null }>;
  checked_at: string;
  duration_ms: number;
  database: { dialect: "sqlite" | "postgres"; name: string };
  /** On Postgres. */
  schemas?: string[];
}

export interface CheckOptions {
  full?: boolean;
  now?: string | number | Date;
  pack?: string;
  params?: Record<string, number>;
  sample?: number;
  timeout_ms?: number;
}

/** The library's full path, for a client that loads it by itself. */
export function getLoadablePath(): string;

/**
 * Loads canary into a connection. Then it applies the script `migrate`, and installs `packs` (texts,
 * or bundled names). If either is given, whatever the connection has open is committed.
 */
export function load(connection: Connection, setUp?: { packs?: readonly string[]; migrate?: string }): void;

/**
 * A check's verdict. Facts are read at another instant than the database, so before a failure is
 * reported, both are read once more.
 */
export function check(
  connection: Connection,
  id: string,
  facts?: () => Facts | Promise<Facts>,
  options?: CheckOptions,
): Promise<Verdict>;
