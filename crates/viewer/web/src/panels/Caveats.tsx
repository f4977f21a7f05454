import type { TableView, View } from "../api/types";
import { tableScope } from "../state/store";
import { Button } from "../ui/controls";
import { openMenu } from "../ui/Menu";
import { Caveat, Prose } from "../ui/messages";
import { copy } from "../ui/output";

/** What a view lacks although it has rows, and how to record it. */
export function Caveats({ view }: { view?: View }) {
  return (
    <>
      {view?.caveats.map(({ why, remedy, commands }) => (
        <Caveat key={why}>
          <Prose text={why} />{" "}
          {commands.length > 0 ? (
            <Button
              kind="link"
              hint={remedy}
              onClick={(event) =>
                openMenu(event, [
                  commands.map((command) => ({
                    label: command,
                    aside: "Copy",
                    run: () => copy(command),
                  })),
                ])
              }
            >
              How to record it
            </Button>
          ) : (
            <Prose text={remedy} />
          )}
        </Caveat>
      ))}
    </>
  );
}

/** Where the chosen time or processes do not narrow a view as they do the others. */
export function ScopeNotes({ view }: { view: TableView }) {
  const { from_ns, processes = [] } = tableScope.value;
  const onTime = view.takes_time
    ? view.note_on_range
    : "Its rows have no times, so it covers the whole trace.";
  const onProcesses = !view.takes_processes && "Its rows belong to no process, so it shows them all.";
  const text = [from_ns !== undefined && onTime, processes.length > 0 && onProcesses]
    .filter(Boolean)
    .join(" ");
  return text ? <Caveat>{text}</Caveat> : null;
}
