import { sha256 } from "@noble/hashes/sha2.js";

const encoder = new TextEncoder();

export type Held = (id: string) => number | null;

export type Change =
  { type: "register"; objects: Record<string, number | null>; replace?: true } | { type: "unregister"; ids: string[] };

/** What the server has been told of the watched ids, and the frames that bring it up to date. */
export class Registrations {
  /** The ids that the digest covers. */
  readonly #sent = new Set<string>();
  readonly #toRegister = new Set<string>();
  readonly #toUnregister = new Set<string>();
  /** The ids of each `register` that awaits its answer, oldest first, and in how many of them each id is. */
  #frames: string[][] = [];
  readonly #inFlight = new Map<string, number>();
  #digest = 0n;
  #replace = false;
  #frameIds = 2500;
  #frameBytes = 1 << 20;

  get digest(): string {
    return this.#digest.toString(16).padStart(16, "0");
  }

  get sent(): ReadonlySet<string> {
    return this.#sent;
  }

  unconfirmed(id: string): boolean {
    return this.#toRegister.has(id) || this.#inFlight.has(id);
  }

  /** Notes an id that an earlier run of the client has sent. */
  restore(id: string): void {
    this.#cover(id, true);
  }

  register(id: string): void {
    this.#toUnregister.delete(id);
    this.#toRegister.add(id);
  }

  unregister(id: string): void {
    this.#toRegister.delete(id);
    if (this.#sent.has(id)) this.#toUnregister.add(id);
  }

  /** Starts over with ids: after a `resend` if replace, and else for a server that has never seen this client. */
  restart(ids: Iterable<string>, replace: boolean): void {
    this.#sent.clear();
    this.#toUnregister.clear();
    this.#toRegister.clear();
    this.#digest = 0n;
    this.#replace = replace;
    for (const id of ids) this.#toRegister.add(id);
  }

  /** Makes frames smaller, for a server whose limits are below the defaults. */
  shrink(): void {
    this.#frameIds = Math.ceil(this.#frameIds / 4);
    this.#frameBytes = Math.ceil(this.#frameBytes / 4);
  }

  /** Returns the frames that are due, which the caller must send at once. */
  take(held: Held): Change[] {
    const frames: Change[] = this.#split(this.#toUnregister).map((ids) => ({ type: "unregister", ids }));
    for (const id of this.#toUnregister) this.#cover(id, false);
    const batches = this.#split(this.#toRegister);
    if (this.#replace && batches.length === 0) batches.push([]);
    for (const ids of batches) {
      // Unlike an assignment, fromEntries takes "__proto__" as an ordinary key.
      const objects = Object.fromEntries(ids.map((id) => [id, held(id)]));
      frames.push({ type: "register", objects, ...(this.#replace && { replace: true }) });
      this.#replace = false;
      this.#frames.push(ids);
      for (const id of ids) {
        this.#cover(id, true);
        this.#inFlight.set(id, (this.#inFlight.get(id) ?? 0) + 1);
      }
    }
    this.#toUnregister.clear();
    this.#toRegister.clear();
    return frames;
  }

  /** Takes a `registered`, and returns the refusals that no later `register` may overturn. */
  answered(refused: Record<string, string>): [id: string, code: string][] {
    for (const id of this.#frames.shift() ?? []) {
      const left = (this.#inFlight.get(id) ?? 0) - 1;
      if (left > 0) this.#inFlight.set(id, left);
      else this.#inFlight.delete(id);
    }
    const final = Object.entries(refused).filter(([id]) => !this.unconfirmed(id));
    for (const [id] of final) this.#cover(id, false);
    return final;
  }

  /** Notes that no answer will come to the frames that were sent. */
  disconnected(): void {
    for (const id of this.#inFlight.keys()) {
      if (this.#sent.has(id) && !this.#toUnregister.has(id)) this.#toRegister.add(id);
    }
    this.#inFlight.clear();
    this.#frames = [];
  }

  #cover(id: string, covered: boolean): void {
    if (this.#sent.has(id) === covered) return;
    if (covered) this.#sent.add(id);
    else this.#sent.delete(id);
    const sum = sha256(encoder.encode(id));
    this.#digest ^= new DataView(sum.buffer, sum.byteOffset).getBigUint64(0);
  }

  #split(ids: Set<string>): string[][] {
    const batches: string[][] = [];
    let batch: string[] = [];
    let room = 0;
    for (const id of ids) {
      // A UTF-16 unit is at most 3 bytes, escaped or not, in an id with no control characters. The rest is for the version.
      const size = 3 * id.length + 24;
      if (size > room || batch.length >= this.#frameIds) {
        batches.push((batch = []));
        room = this.#frameBytes;
      }
      batch.push(id);
      room -= size;
    }
    return batches;
  }
}
