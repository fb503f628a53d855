import { RoskvaError, type Report } from "./error.js";
import { Backoff, type Timer } from "./time.js";
import type { Listener, WatchOptions } from "./types.js";

interface Host {
  readonly report: Report;
  readonly lastWrite: number;
  writing(id: string, last: number): boolean;
  changed(): void;
}

/** One listener of one id. It is called for one signal at a time, and again until it succeeds. */
export class Watcher {
  /** The version that the listener has, or is about to be told of. Undefined stands for the store's. */
  version: number | null | undefined;

  #due = false;
  /** The oldest signal that is due, and the last write that had begun by then. */
  #oldest = { version: -1, lastWrite: 0 };
  #busy = false;
  #stopped = false;
  #retry: { backoff: Backoff; timer?: Timer } | undefined;

  constructor(
    readonly id: string,
    private readonly listener: Listener,
    private readonly options: WatchOptions,
    private readonly host: Host,
  ) {
    this.version = options.version;
  }

  /** Whether the listener has yet to handle a signal. */
  get owed(): boolean {
    return this.#due || this.#busy;
  }

  tell(version: number | null): void {
    if (version !== null && version === this.version) return;
    this.version = version;
    if (!this.#due) this.#beginWait();
    this.#due = true;
    this.wake();
  }

  /** Notes a write of this client's own. It replaced the whole value, so no earlier signal matters any more. */
  wrote(version: number): void {
    if (this.options.ownWrites) return;
    if ((this.version ?? -1) <= version) {
      this.version = version;
      this.#due = false;
    } else if (this.#oldest.version <= version) {
      this.#beginWait();
    }
  }

  /** Delivers what is due. Never from within the caller, so a listener may call the client freely. */
  wake(): void {
    if (this.#busy || !this.#due) return;
    this.#busy = true;
    queueMicrotask(() => void this.#deliver());
  }

  refuse(code: string): void {
    this.stop();
    const error = new RoskvaError(code, `the id ${JSON.stringify(this.id.slice(0, 200))} is not watched: ${why(code)}`);
    queueMicrotask(() => {
      try {
        (this.options.onRefused ?? this.host.report)(error);
      } catch (cause) {
        this.host.report(new RoskvaError("listener_failed", "onRefused threw; see the cause", { cause }));
      }
    });
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#retry?.timer);
  }

  #beginWait(): void {
    this.#oldest = { version: this.version ?? -1, lastWrite: this.host.lastWrite };
  }

  /** Only a write's reply can tell whether a signal is its own. Later writes do not count, or a busy writer would never be told. */
  get #mayBeOwn(): boolean {
    return !this.options.ownWrites && this.host.writing(this.id, this.#oldest.lastWrite);
  }

  async #deliver(): Promise<void> {
    while (this.#due && !this.#stopped && !this.#mayBeOwn) {
      this.#due = false;
      try {
        await this.listener({ id: this.id, version: this.version ?? null });
        this.#retry = undefined;
      } catch (cause) {
        this.#failed(cause);
        return;
      }
    }
    this.#busy = false;
    this.host.changed();
  }

  #failed(cause: unknown): void {
    this.#due = true;
    if (this.#stopped) return;
    this.#retry ??= { backoff: new Backoff(500, 30_000) };
    this.#retry.timer = setTimeout(() => void this.#deliver(), this.#retry.backoff.next());
    const detail = `the listener of ${JSON.stringify(this.id)} failed, and will be called again; see the cause`;
    this.host.report(new RoskvaError("listener_failed", detail, { cause }));
  }
}

function why(code: string): string {
  switch (code) {
    case "forbidden":
      return "no watch grant covers it";
    case "bad_id":
      return "an id is UTF-8 text without control characters, not empty, and within limits.id_bytes";
    case "bad_request":
      return "a version is an integer from 0 to 2^53 - 1";
    case "limit_exceeded":
      return "the client has limits.registrations ids already; unwatch some";
    default:
      return `the server refused it as ${code}`;
  }
}
