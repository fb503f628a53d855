import type { Position } from "./connection.js";
import { RoskvaError, type Report } from "./error.js";
import type { Timer } from "./time.js";
import type { Store } from "./types.js";
import type { SavedId } from "./watches.js";

const format = 1;
/** An older state is as safe as the newest, and costs only repeated signals, so saves need not be frequent. */
const saveAfterMs = 1000;

export interface State extends Position {
  regions: Record<string, string>;
  ids: SavedId[];
}

/** Moves the client's state to and from the application's store. A store that fails costs only a cold start. */
export class Saver {
  #loaded = false;
  #closed = false;
  #timer: Timer | undefined;
  #saving: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    private readonly state: () => State,
    private readonly report: Report,
  ) {}

  /** Gives restore the stored state, if there is one. Nothing is saved before that. */
  async load(restore: (state: State) => void): Promise<void> {
    try {
      const text = await this.store.load();
      if (text) restore(parse(text));
    } catch (cause) {
      const detail = "the stored state cannot be used, so the client starts afresh; see the cause";
      this.report(new RoskvaError("store_failed", detail, { cause }));
    }
    this.#loaded = true;
  }

  saveSoon(): void {
    if (!this.#closed) this.#timer ??= setTimeout(() => this.saveNow(), saveAfterMs);
  }

  saveNow(): void {
    this.#save().catch(this.report);
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#save();
  }

  async #save(): Promise<void> {
    // With no save under way, the store is called at once: a page that is leaving gets no later turn.
    while (this.#saving) await this.#saving.catch(() => {});
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!this.#loaded) return;
    try {
      await (this.#saving = Promise.resolve(this.store.save(JSON.stringify({ format, ...this.state() }))));
    } catch (cause) {
      throw new RoskvaError("store_failed", "the store did not save the client's state; see the cause", { cause });
    } finally {
      this.#saving = undefined;
    }
  }
}

function parse(text: string): State {
  let state: State & { format: unknown };
  try {
    state = JSON.parse(text);
  } catch {
    throw new Error("it is not JSON"); // The parser's own error would quote the client token.
  }
  if (state.format !== format) throw new Error(`it has format ${state.format}, and this library reads ${format}`);
  const sound =
    [state.client, state.cursor].every((field) => field === undefined || typeof field === "string") &&
    Object.values(state.regions).every((url) => typeof url === "string") &&
    state.ids.every(([id, version]) => typeof id === "string" && (version === null || Number.isSafeInteger(version)));
  if (!sound) throw new Error("it is damaged");
  return state;
}
