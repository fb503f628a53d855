import { RoskvaError } from "./error.js";

const firstRestMs = 2000;
const maxRestMs = 60_000;
/** Well above the number of regions that a deployment can have. The names come from tickets, which anyone can make up. */
const maxStays = 64;

interface Circuit {
  failures: number;
  openUntil: number;
  /** Its place in the order of all failures. */
  turn: number;
}

/**
 * The addresses that may be given the credential, and a circuit breaker for each. One that fails is left alone for
 * a time that doubles with each failure in a row, unless all the others are too.
 */
export class Endpoints {
  /** Where the connection is. Calls go there first, since that region can serve each version that it has signalled. */
  home: string | undefined;

  readonly #configured: string[];
  readonly #circuits = new Map<string, Circuit>();
  /** Where the sessions of each region were last served. */
  readonly #stays = new Map<string, string>();
  #regions: [name: string, url: string][] = [];
  #movedTo: string | undefined;
  #lastGood: string | undefined;
  #turn = 0;

  constructor(urls: string | readonly string[]) {
    const given = [urls].flat();
    this.#configured = given.flatMap((url) => normal(url) ?? []);
    if (given.length === 0 || this.#configured.length < given.length) {
      throw new RoskvaError("bad_request", "urls must be one or more http:// or https:// URLs, with no user or query");
    }
  }

  get regions(): Record<string, string> {
    return Object.fromEntries(this.#regions);
  }

  /** Takes the regions of a `welcome`. */
  learn(regions: Record<string, string>): void {
    this.#regions = Object.entries(regions).flatMap(([name, url]) => {
      const usable = this.#usable(url);
      return usable ? [[name, usable]] : [];
    });
    const known = this.#all();
    for (const url of this.#circuits.keys()) if (!known.includes(url)) this.#circuits.delete(url);
  }

  /** Takes the address of a `move`. */
  move(url: string): void {
    const usable = this.#usable(url);
    if (!usable) return;
    this.#movedTo = this.#lastGood = usable;
    this.#circuits.delete(usable);
  }

  /** The known address that url lies under, if there is one. */
  owner(url: string): string | undefined {
    return this.#all().find((base) => url.startsWith(`${base}/v1/`));
  }

  /** The address to try next. Those in avoid are passed over while there is another that works. */
  pick(avoid?: ReadonlySet<string>): string {
    const all = this.#all();
    const turn = (url: string) => this.#circuits.get(url)?.turn ?? 0;
    const closed = all.filter((url) => this.#closed(url));
    const untried = closed.filter((url) => !avoid?.has(url));
    const choice = untried.length > 0 ? untried : closed;
    const first = [this.home, this.#lastGood].find((url) => url !== undefined && choice.includes(url));
    return first ?? (choice.length > 0 ? choice : all).reduce((a, b) => (turn(b) < turn(a) ? b : a));
  }

  /** The address to try first for a session. Its circuit has no say, since a draining region turns all else away. */
  stayOf(region: string): string | undefined {
    return this.#stays.get(region) ?? this.#regions.find(([name]) => name === region)?.[1];
  }

  stay(region: string, url: string): void {
    if (this.#stays.size > maxStays) this.#stays.clear();
    this.#stays.set(region, url);
  }

  failed(url: string): void {
    const circuit = this.#circuits.get(url);
    const now = Date.now();
    // Calls that fail together count once.
    const failures = (circuit?.failures ?? 0) + (this.#closed(url) ? 1 : 0);
    const openUntil = now + Math.min(maxRestMs, firstRestMs * 2 ** (failures - 1));
    this.#circuits.set(url, { failures, openUntil, turn: ++this.#turn });
    if (this.#lastGood === url) this.#lastGood = undefined;
  }

  succeeded(url: string): void {
    this.#circuits.delete(url);
    this.#lastGood = url;
  }

  /** Forgets all failures, for they were this machine's own. */
  forgive(): void {
    this.#circuits.clear();
  }

  #closed(url: string): boolean {
    return Date.now() >= (this.#circuits.get(url)?.openUntil ?? 0);
  }

  #all(): string[] {
    const learnt = [...this.#regions.map(([, url]) => url), this.#movedTo, this.#lastGood, this.home];
    return [...new Set([...this.#configured, ...learnt.filter((url) => url !== undefined)])];
  }

  /** A client that was given only TLS addresses never sends its credential in the clear. */
  #usable(url: string): string | undefined {
    const base = normal(url);
    return base && (isTLS(base) || !this.#configured.every(isTLS)) ? base : undefined;
  }
}

function isTLS(url: string): boolean {
  return url.startsWith("https:");
}

function normal(text: string): string | undefined {
  try {
    const url = new URL(text);
    if (!/^https?:$/.test(url.protocol) || url.username || url.password || url.search) return undefined;
    return url.origin + url.pathname.replace(/\/+$/, "");
  } catch {
    return undefined;
  }
}
