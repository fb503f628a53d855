import { setMaxListeners } from "node:events";
import { RoskvaError } from "../error.js";
import { abortable, Backoff, sleep, within } from "../time.js";
import { Attempt } from "../transaction.js";
import type { Calls, Claim } from "./calls.js";
import { describe, hasCode, isFinal, isOutage } from "./faults.js";
import type { Observer } from "./types.js";

/** Keeps a claim that is given back from going round at full speed. */
const outagePauseMs = 1000;

/** What the runs of one pool share. */
export interface Setting {
  readonly calls: Calls;
  readonly observer: Observer;
  readonly leaseMs: number;
  readonly stopped: AbortSignal;
  report(code: string, detail: string, cause: unknown): void;
}

/** Takes a claim to its end: committed, failed, given back or spent. It rejects only if the observer cannot go on. */
export async function settle(setting: Setting, claim: Claim, claimedAt: number): Promise<void> {
  const { calls, stopped } = setting;
  const backoff = new Backoff(20, 1000);
  try {
    for (let run = new Run(setting, claim); !(await run.toItsEnd()); run = new Run(setting, run.next)) {
      await sleep(backoff.next(), stopped);
      // A conflict that lasts is no failure. The object gets a new claim, with a whole lease.
      if (stopped.aborted || performance.now() - claimedAt > setting.leaseMs / 2) return await calls.release([claim]);
    }
  } catch (error) {
    if (hasCode(error, "claim_spent")) return;
    if (isFinal(error)) throw error;
    setting.report("observer_delayed", `will run again for ${JSON.stringify(claim.id)}: ${describe(error)}`, error);
    await sleep(Math.random() * outagePauseMs, stopped);
    await calls.release([claim]);
  }
}

/** One call of the function. */
class Run {
  /** Kept here, since the function may swallow it, and then go on as if it had read all. */
  #unread: unknown;
  #readStale = false;
  /** How long reads have been under way, not counting the stretch that began at #readingSince. */
  #readMs = 0;
  #readingSince = 0;
  #reading = 0;
  #tx: Attempt | undefined;

  constructor(
    private readonly setting: Setting,
    private readonly claim: Claim,
  ) {}

  /** What a further run is for: the new object, if this one was told of a delete and has found it back. */
  get next(): Claim {
    const version = this.#tx?.versionOf(this.claim.id) ?? 0;
    const back = this.claim.deleted && version > this.claim.version;
    return back ? { ...this.claim, version, deleted: false, attempts: 0 } : this.claim;
  }

  /** Resolves with false on a conflict, and rejects with a fault that is not the object's. */
  async toItsEnd(): Promise<boolean> {
    const outcome = await within(this.setting.leaseMs, undefined, ({ signal }) => this.#call(signal));
    // A commit would acknowledge the new object, which the function was told is deleted.
    if (outcome === "torn" || this.next !== this.claim) return false;
    if (!(outcome instanceof Attempt)) return this.#fail(outcome.thrown);
    try {
      await this.setting.calls.commit(this.claim, outcome.changes());
      return true;
    } catch (error) {
      if (hasCode(error, "conflict")) return false;
      if (hasCode(error, "bad_id", "bad_request", "limit_exceeded", "forbidden")) return this.#fail(error);
      throw error;
    }
  }

  async #call(signal: AbortSignal): Promise<Attempt | "torn" | { thrown: unknown }> {
    const { observer, leaseMs } = this.setting;
    const { id, version, deleted, attempts } = this.claim;
    setMaxListeners(0, signal);
    const tx = (this.#tx = new Attempt((ids) => this.#read(ids, signal)));
    try {
      await abortable(Promise.resolve(observer(tx, { id, version, deleted, attempts, signal })), signal);
    } catch (thrown) {
      if (this.#unread) throw this.#unread;
      if (isOutage(thrown)) throw thrown;
      if (this.#readStale) throw new Error("it failed after a read from a node that is stale", { cause: thrown });
      // Values of different moments may break what the function rightly takes for granted.
      if (!signal.aborted) return (await tx.sawOneMoment()) ? { thrown } : "torn";
      const readMs = this.#readMs + (this.#reading > 0 ? performance.now() - this.#readingSince : 0);
      if (readMs > leaseMs / 2) throw new RoskvaError("network", `its reads took most of its ${leaseMs} ms`);
      return { thrown: new Error(`the run took more than ${leaseMs} ms; make it shorter, or raise leaseMs`) };
    }
    if (this.#unread) throw this.#unread;
    return tx;
  }

  async #read(ids: string[], signal: AbortSignal) {
    if (this.#reading++ === 0) this.#readingSince = performance.now();
    try {
      const found = await this.setting.calls.read(ids, this.claim, signal);
      this.#readStale ||= [...found.values()].some(({ stale }) => stale);
      return found;
    } catch (error) {
      if (isOutage(error) || hasCode(error, "unauthorized")) this.#unread = error;
      throw error;
    } finally {
      if (--this.#reading === 0) this.#readMs += performance.now() - this.#readingSince;
    }
  }

  async #fail(thrown: unknown): Promise<true> {
    const { calls, stopped } = this.setting;
    // An application that is shutting down may have taken away what the function needs.
    if (stopped.aborted) {
      await calls.release([this.claim]);
    } else {
      this.setting.report(
        "observer_failed",
        `failed for ${JSON.stringify(this.claim.id)}: ${describe(thrown)}`,
        thrown,
      );
      await calls.fail(this.claim, describe(thrown));
    }
    return true;
  }
}
