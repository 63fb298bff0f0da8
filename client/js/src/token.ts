import { Code, toViewdError, ViewdError } from "./errors.js";
import type { Link } from "./link.js";

/** A token, or a function that gives a current one each time that it is called. */
export type TokenSource = string | (() => string | Promise<string>);

export async function fetchToken(source: TokenSource): Promise<string> {
  try {
    return (typeof source === "string" ? source : await source()).trim(); // a file ends with a line break
  } catch (error) {
    throw toViewdError(error, Code.badToken, "the token function failed");
  }
}

/** The longest that `setTimeout` can wait. */
export const longestTimerMs = 2 ** 31 - 1;

const soonestRefreshMs = 250;

/** Presents tokens on one link: a first, and then a new one before each expires. */
export class Authenticator {
  readonly #link: Link;
  readonly #source: TokenSource;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #stopped = false;

  constructor(link: Link, source: TokenSource) {
    this.#link = link;
    this.#source = source;
  }

  /** Settles when the server has answered, and never if the link ends first. */
  async present(): Promise<void> {
    const token = await fetchToken(this.#source);
    await new Promise<void>((resolve, reject) => {
      this.#link.open("auth", { token }, (m) => (m.op === "error" ? reject(new ViewdError(m.error)) : resolve()));
    });
    if (typeof this.#source !== "string") this.#refreshBefore(expiryOf(token));
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  /** A refresh that fails is tried again while the old token lasts. After that the server ends the link's use. */
  #refreshBefore(expiry: number): void {
    const left = expiry - Date.now();
    if (this.#stopped || !(left > 0)) return;
    const delay = Math.min(Math.max(left * 0.75, soonestRefreshMs), longestTimerMs);
    this.#timer = setTimeout(() => this.present().catch(() => this.#refreshBefore(expiry)), delay);
  }
}

/** Returns when a token that the server has just accepted will expire, by this machine's clock, or NaN. */
function expiryOf(token: string): number {
  try {
    const { exp, iat } = JSON.parse(atob((token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/")));
    const [left, life] = [exp * 1000 - Date.now(), (exp - iat) * 1000];
    const clockIsWrong = left <= 0 || left > life;
    return Date.now() + (clockIsWrong ? life : left);
  } catch {
    return Number.NaN;
  }
}
