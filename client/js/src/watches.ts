import type { Report } from "./error.js";
import { Registrations, type Change } from "./registrations.js";
import type { Listener, WatchOptions } from "./types.js";
import { Watcher } from "./watcher.js";

/** Far above any limit of the server's, but small enough that one id never overfills a frame. */
const maxIdLength = 1 << 16;

interface Entry {
  /** The version that the client holds. */
  held: number | null;
  watchers: Set<Watcher>;
  /** For an id from the store that has no listener yet: the version that the application last had. */
  stored?: number | null;
}

/** An id in the store: its version, and whether it is unconfirmed. */
export type SavedId = [id: string, version: number | null, unconfirmed: boolean];

/** The watched ids, the versions that are held, and who is to hear of them. It does no I/O. */
export class Watches {
  readonly registrations = new Registrations();

  readonly #entries = new Map<string, Entry>();
  /** The numbers of the writes of each id that await their reply, oldest first. */
  readonly #writes = new Map<string, Set<number>>();
  #lastWrite = 0;

  /** changed is called when there may be something to send or to save. */
  constructor(
    readonly report: Report,
    readonly changed: () => void,
  ) {}

  watch(id: string, listener: Listener, options: WatchOptions): () => void {
    const watcher = new Watcher(id, listener, options, this);
    const version = options.version ?? 0;
    // The server would take these for another id, or would refuse their whole frame.
    if (typeof id !== "string" || id.length > maxIdLength || /[\p{Cc}\p{Cs}]/u.test(id)) watcher.refuse("bad_id");
    else if (!Number.isSafeInteger(version) || version < 0) watcher.refuse("bad_request");
    else this.#add(watcher);
    return () => {
      watcher.stop();
      const watchers = this.#entries.get(id)?.watchers;
      if (watchers?.delete(watcher) && watchers.size === 0) this.unwatch(id);
    };
  }

  unwatch(id: string): void {
    for (const watcher of this.#entries.get(id)?.watchers ?? []) watcher.stop();
    this.#entries.delete(id);
    this.registrations.unregister(id);
    this.changed();
  }

  /** Ends all delivery. What is owed stays on record. */
  stop(): void {
    for (const { watchers } of this.#entries.values()) for (const watcher of watchers) watcher.stop();
  }

  /** Takes one id of a `notify`. */
  signal(id: string, version: number | null): void {
    const entry = this.#entries.get(id);
    if (entry && !this.registrations.unconfirmed(id)) this.#hold(entry, version);
  }

  /** Takes a `registered`. */
  answered(refused: Record<string, string>): void {
    for (const [id, code] of this.registrations.answered(refused)) {
      for (const watcher of this.#entries.get(id)?.watchers ?? []) watcher.refuse(code);
      this.#entries.delete(id);
    }
  }

  restart(replace: boolean): void {
    this.registrations.restart(this.#entries.keys(), replace);
  }

  frames(): Change[] {
    return this.registrations.take((id) => this.#entries.get(id)?.held ?? null);
  }

  /** The number of the last write that has begun. */
  get lastWrite(): number {
    return this.#lastWrite;
  }

  /** Whether a write of id with a number up to last awaits its reply. */
  writing(id: string, last: number): boolean {
    const [oldest = Infinity] = this.#writes.get(id) ?? [];
    return oldest <= last;
  }

  /** Runs a write that replaces the values of ids, and keeps its signals from the listeners. */
  async own<T>(ids: string[], write: () => Promise<T>, versions: (reply: T) => Iterable<[string, number]>): Promise<T> {
    const number = ++this.#lastWrite;
    for (const id of ids) this.#writes.set(id, (this.#writes.get(id) ?? new Set<number>()).add(number));
    try {
      const reply = await write();
      for (const [id, version] of versions(reply)) this.#wrote(id, version);
      return reply;
    } finally {
      for (const id of ids) {
        const writes = this.#writes.get(id);
        if (writes?.delete(number) && writes.size === 0) this.#writes.delete(id);
        for (const watcher of this.#entries.get(id)?.watchers ?? []) watcher.wake();
      }
    }
  }

  /** The ids that the digest covers. One whose signal the application has not handled is saved so as to be asked for again. */
  save(): SavedId[] {
    return [...this.registrations.sent].map((id) => {
      const entry = this.#entries.get(id);
      const settled = entry && (entry.stored === undefined || entry.stored === entry.held);
      if (!settled || [...entry.watchers].some((watcher) => watcher.owed)) return [id, null, true];
      return [id, entry.held, entry.held === null || this.registrations.unconfirmed(id)];
    });
  }

  /** Takes what save gave. It must come before the first frame, but may come after calls of watch. */
  restore(saved: SavedId[]): void {
    const early = [...this.#entries.values()].flatMap((entry) => [...entry.watchers]);
    this.#entries.clear();
    this.restart(false);
    for (const [id, held, unconfirmed] of saved) {
      this.#entries.set(id, { held, stored: held, watchers: new Set() });
      this.registrations.restore(id);
      if (unconfirmed) this.registrations.register(id);
    }
    for (const watcher of early) this.#add(watcher);
  }

  /** Unwatches the ids from the store that the application has not asked for again. */
  dropUnclaimed(): void {
    for (const [id, entry] of this.#entries) if (entry.watchers.size === 0) this.unwatch(id);
  }

  #add(watcher: Watcher): void {
    const entry = this.#entries.get(watcher.id) ?? { held: null, watchers: new Set() };
    this.#entries.set(watcher.id, entry);
    if (watcher.version === undefined) watcher.version = entry.stored;
    delete entry.stored;
    entry.watchers.add(watcher);
    const version = watcher.version ?? null;
    if (entry.held === null || (version !== null && version > entry.held)) this.#claim(watcher.id, entry, version);
    else watcher.tell(entry.held);
  }

  #wrote(id: string, version: number): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    for (const watcher of entry.watchers) watcher.wrote(version);
    if (entry.held === null || entry.held < version) this.#claim(id, entry, version);
  }

  /**
   * Holds a version that did not come from the server's signals. Registering it again keeps older signals away,
   * and lets the server say "unknown" if a failover strands it.
   */
  #claim(id: string, entry: Entry, version: number | null): void {
    if (version !== null) this.#hold(entry, version);
    this.registrations.register(id);
    this.changed();
  }

  #hold(entry: Entry, version: number | null): void {
    entry.held = version;
    for (const watcher of entry.watchers) watcher.tell(version);
  }
}
