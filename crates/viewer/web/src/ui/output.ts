// Ways to take something out of the page.

import { type Request, ask, toFailure } from "../api/client";
import { notify } from "./Toast";

export const notifyFailure = (error: unknown) => notify(toFailure(error).message);

export function copy(text: string, confirmation = "Copied"): void {
  navigator.clipboard.writeText(text).then(
    () => notify(confirmation),
    () => notify("The browser did not allow copying."),
  );
}

export function download<R extends "export" | "save">(route: R, body: Request<R>, name: string): void {
  ask(route, body).then((file) => {
    const link = Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(file),
      download: name,
    });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }, notifyFailure);
}
