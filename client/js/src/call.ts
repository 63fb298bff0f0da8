// A request whose answer is lost is sent again. One that may write has an idempotency key, and its retry names a
// commit from before the first attempt, so the server refuses it rather than guess whether it has seen the key.

import type { Connection, Task } from "./connection.js";
import { Code, failure, ViewdError } from "./errors.js";
import type { Link } from "./link.js";
import type { Message } from "./wire.js";

/** Bounds the attempts of a call, as it may be the request itself that breaks each link. */
const maxSends = 16;
const maxTasks = 200_000;

export function call<Answer extends Message>(
  connection: Connection,
  op: "sql" | "write" | "sync",
  fields: object,
  signal?: AbortSignal,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    if (connection.taskCount >= maxTasks) {
      throw failure(
        Code.tooManyCalls,
        `${maxTasks} calls and subscriptions are open`,
        "Await some before making more.",
      );
    }
    let sends = 0;
    /** A commit from before all attempts that may have taken effect, if there are any. */
    let sentAfter: number | undefined;
    let attempt: { link: Link; id: number; after: number } | undefined;
    let offline: ReturnType<typeof setTimeout> | undefined;

    const settle = (outcome: () => void) => {
      clearTimeout(offline);
      signal?.removeEventListener("abort", abort);
      attempt?.link.forget(attempt.id);
      connection.remove(task);
      outcome();
    };
    const abort = () => settle(() => reject(signal?.reason));

    const awaitLink = () => {
      offline = setTimeout(() => {
        const why = connection.status.error?.message ?? "it has not answered";
        task.fail(failure(Code.unreachable, `there is no link to the server: ${why}`));
      }, connection.options.offlineMs ?? 30_000);
    };

    const receive = (link: Link, message: Message) => {
      if (message.op === "result" || message.op === "progress") settle(() => resolve(message as Answer));
      if (message.op !== "error") return;
      const error = new ViewdError(message.error);
      attempt = undefined;
      if (error.code === Code.badToken || error.code === Code.stopping) link.end(error);
      else if (leavesDoubt(error)) task.fail(error);
      else settle(() => reject(error));
    };

    const task: Task = {
      start(link) {
        clearTimeout(offline);
        sends++;
        const request = sentAfter === undefined ? fields : { ...fields, sent_after: sentAfter };
        attempt = { link, after: link.seq, id: link.open(op, request, (message) => receive(link, message)) };
      },
      interrupt() {
        // A server that has lost commits gives their seqs out again, so a later attempt's may be the lower.
        if (attempt && op !== "sync") sentAfter = Math.min(sentAfter ?? Infinity, attempt.after);
        attempt = undefined;
        if (sends < maxSends) awaitLink();
        else task.fail(connection.status.error ?? failure(Code.linkLost, "the connection was lost"));
      },
      fail(error) {
        const inDoubt = op !== "sync" && (attempt !== undefined || sentAfter !== undefined);
        settle(() => reject(inDoubt ? unknownOutcome(error) : error));
      },
    };

    signal?.addEventListener("abort", abort);
    if (connection.status.state !== "connected") awaitLink();
    connection.add(task);
  });
}

/** Reports whether a retry may have failed before its key was looked up, and so says nothing of the first attempt. */
function leavesDoubt({ code }: ViewdError): boolean {
  return /^(08|53|54|57|58|XX)/.test(code) && code !== Code.outcomeUnknown;
}

function unknownOutcome(cause: ViewdError): ViewdError {
  const message = `the outcome of the request is unknown: ${cause.message}`;
  const hint = "Check whether it took effect before you repeat it.";
  return new ViewdError({ code: Code.outcomeUnknown, message, hint }, cause);
}
