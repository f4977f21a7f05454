// Takes a table out of the page. The request is the table's own, so its rows and their order are the same.

import { ask } from "../api/client";
import type { Scope, TableRoute } from "../api/types";
import { Button } from "../ui/controls";
import { openMenu } from "../ui/Menu";
import { copy, download, notifyFailure } from "../ui/output";

export interface Origin {
  route: TableRoute;
  request: Scope & { view?: string };
}

export function TableActions({ origin: { route, request }, shown }: { origin: Origin; shown: string[] }) {
  const body = { ...request, route, shown };
  const showCommand = (event: MouseEvent) => {
    ask("command", body).then(
      ({ text }) => openMenu(event, [[{ label: text, aside: "Copy", run: () => copy(text) }]]),
      notifyFailure,
    );
  };
  return (
    <div class="table-actions">
      <Button icon="terminal" hint="Show the command" onClick={showCommand} />
      <Button
        icon="download"
        hint="Export as CSV"
        onClick={() => download("export", body, `${request.view ?? route}.csv`)}
      />
    </div>
  );
}
