import type { View } from "../api/types";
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
