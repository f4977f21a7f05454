// Requests to the native process, which holds the trace.

import { signal } from "@preact/signals";
import type { ApiError, Routes } from "./types";

export type Route = keyof Routes;
export type Request<R extends Route> = Routes[R][0];
export type Answer<R extends Route> = Routes[R][1];

export class Failure extends Error {
  readonly pattern: ApiError["pattern"];

  constructor(error: string, pattern: ApiError["pattern"] = null) {
    super(pattern ? `In the pattern ${pattern.list}, at character ${pattern.column + 1}: ${error}` : error);
    this.pattern = pattern;
  }
}

export const pendingRequests = signal(0);
/** Rises when earlier answers no longer hold, as after loading symbols. */
export const generation = signal(0);

const IDLE_POLL_MS = 30;

/** Waits for a pause in requests. What can wait does, so that it never slows what the user is looking at. */
export async function untilIdle(): Promise<void> {
  do await new Promise((resolve) => setTimeout(resolve, IDLE_POLL_MS));
  while (pendingRequests.peek() > 0);
}

export function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const stopped = "Tracewell is not answering. If it was stopped, run `tracewell view` again.";
  return new Failure(error instanceof TypeError ? stopped : String(error));
}

export async function ask<R extends Route>(
  route: R,
  body: Request<R>,
  abort?: AbortSignal,
): Promise<Answer<R>> {
  // Waiting for a recording to grow is no work.
  const work = route === "await_growth" ? 0 : 1;
  pendingRequests.value = pendingRequests.peek() + work;
  try {
    const response = await fetch(`api/${route}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
      signal: abort,
    });
    if (!response.ok) {
      const plain = { error: `The server answered ${response.status} ${response.statusText}.` };
      const { error, pattern } = (await response.json().catch(() => plain)) as ApiError;
      throw new Failure(error, pattern);
    }
    return (await (route === "export" || route === "save" ? response.blob() : response.json())) as Answer<R>;
  } finally {
    pendingRequests.value = pendingRequests.peek() - work;
  }
}
