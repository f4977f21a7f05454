import { useLayoutEffect, useState } from "preact/hooks";
import {
  type Answer,
  type Failure,
  type Request,
  type Route,
  ask,
  generation,
  toFailure,
  untilIdle,
} from "./client";

export interface Query<R extends Route> {
  /** The latest answer. It stays while a newer question is under way, and beside the error if that is refused. */
  data?: Answer<R>;
  /** The question that `data` answers. */
  asked?: Request<R>;
  error?: Failure;
  loading: boolean;
}

/**
 * Asks again whenever `body` changes, and cancels the question that it supersedes. Null asks nothing.
 * A `patient` question lets the others go first.
 */
export function useQuery<R extends Route>(route: R, body: Request<R> | null, patient = false): Query<R> {
  const json = body && JSON.stringify(body);
  const key = `${generation.value} ${route} ${json ?? ""}`;
  const [result, setResult] = useState<Omit<Query<R>, "loading"> & { key?: string }>({});

  useLayoutEffect(() => {
    if (json === null) return undefined;
    const asked = JSON.parse(json) as Request<R>;
    const controller = new AbortController();
    const send = () => ask(route, asked, controller.signal);
    (patient ? untilIdle().then(send) : send()).then(
      (data) => {
        if (!controller.signal.aborted) setResult({ key, asked, data });
      },
      (error: unknown) => {
        if (!controller.signal.aborted) setResult((last) => ({ ...last, key, error: toFailure(error) }));
      },
    );
    return () => controller.abort();
  }, [route, json, key, patient]);

  return json === null ? { loading: false } : { ...result, loading: result.key !== key };
}
