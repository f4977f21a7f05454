import { useEffect, useState } from "preact/hooks";
import { type Answer, type Failure, ask, toFailure } from "../api/client";
import type { Table } from "../api/types";
import { formatCell, formatCount } from "../model/format";
import { rowsOf } from "../model/table";
import { useKept } from "../state/kept";
import { encode } from "../state/layout";
import {
  areNotesUnsaved,
  askSummaries,
  layout,
  notes,
  reopen,
  summary,
  trace,
  writeNotes,
} from "../state/store";
import { Button } from "../ui/controls";
import { Dialog, openDialog } from "../ui/Dialog";
import { Pending } from "../ui/messages";
import { copy, download } from "../ui/output";
import { SHORTCUTS } from "./keys";

function Shortcuts() {
  return (
    <Dialog title="Keyboard and mouse" wide>
      <div class="shortcuts">
        {Object.entries(SHORTCUTS).map(([section, entries]) => (
          <section key={section}>
            <h3>{section}</h3>
            {entries.map(([keys, effect]) => (
              <div key={effect}>
                <span>{effect}</span>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </div>
            ))}
          </section>
        ))}
      </div>
    </Dialog>
  );
}

function Notes() {
  const stem = (summary.value.titles[0] ?? "trace").replace(/\.(twl|etl(\.zip)?)$/i, "");
  const save = () =>
    download("save", { layout: encode(layout.value), notes: notes.value }, `${stem}-notes.twl`);
  return (
    <Dialog title="Hand over this investigation">
      <p class="muted">
        Notes are kept on this machine as you type. A saved copy holds them and{" "}
        {summary.value.titles.length > 1 ? "both traces" : "the trace"}, and opens as you have it now.
      </p>
      {areNotesUnsaved.value && (
        <p class="caveat" role="alert">
          These notes are not saved. Copy them before you leave this page.
        </p>
      )}
      <textarea
        aria-label="Notes"
        rows={9}
        placeholder="What you found, and what is left to check"
        value={notes.value}
        onInput={(event) => writeNotes(event.currentTarget.value)}
      />
      <footer>
        <Button
          icon="copy"
          hint="The link works on this machine while Tracewell runs"
          onClick={() => copy(location.href)}
        >
          Copy link
        </Button>
        <Button kind="primary" icon="download" onClick={save}>
          Save a copy
        </Button>
      </footer>
    </Dialog>
  );
}

const POLL_MS = 300;

function Progress() {
  const [progress, setProgress] = useState<Answer<"progress">>();
  useEffect(() => {
    // A failure here is also the look-up's own, which is shown.
    const timer = setInterval(() => void ask("progress", {}).then(setProgress, () => undefined), POLL_MS);
    return () => clearInterval(timer);
  }, []);
  return (
    <div class="progress">
      {progress?.total ? <progress value={progress.done} max={progress.total} /> : <progress />}
      <span class="muted">
        {progress?.stage || "Looking for symbols"}{" "}
        {!!progress?.total && `(${formatCount(progress.done)} of ${formatCount(progress.total)})`}
      </span>
    </div>
  );
}

function SymbolResults({ table }: { table: Table }) {
  return (
    <div class="symbol-results">
      <table class="plain">
        <thead>
          <tr>
            <th class="broad">Module</th>
            <th class="numeric narrow">Samples</th>
            <th class="numeric medium">Named frames</th>
            <th>Symbol file, or where it was sought</th>
          </tr>
        </thead>
        <tbody>
          {rowsOf(table).map((row, index) => (
            <tr key={index}>
              <td>{row.text("module")}</td>
              <td class="numeric">{formatCell(row.cell("samples"))}</td>
              <td class="numeric">
                {formatCell(row.cell("named_frames"))} of {formatCell(row.cell("frames"))}
              </td>
              <td class={row.text("symbol_file") ? "" : "muted"}>
                {row.text("symbol_file") ||
                  [row.cell("tried")]
                    .flat()
                    .map((cell) => formatCell(cell))
                    .join("\n") ||
                  (row.cell("named_frames") ? "Named by the trace itself" : "")}
                {row.text("symbol_file") && row.cell("named_frames") === 0 && (
                  <span class="muted"> names none of this code</span>
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Symbols() {
  const [path, keepPath] = useKept("symbol path", "");
  const [typed, setTyped] = useState(path);
  const [microsoft, setMicrosoft] = useState(false);
  const [run, setRun] = useState<{ isRunning?: boolean; table?: Table; error?: Failure }>({});
  const load = () => {
    setRun({ isRunning: true });
    keepPath(typed);
    ask("load_symbols", { trace: trace.value, microsoft, symbol_path: typed })
      .then(async (table) => {
        reopen(await askSummaries());
        setRun({ table });
      })
      .catch((error: unknown) => setRun({ error: toFailure(error) }));
  };
  return (
    <Dialog title="Load symbols" wide>
      <label class="labelled">
        <span>Symbol path</span>
        <input
          type="text"
          class="spread"
          placeholder="Folders or srv*CACHE*URL, split by ;"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      <footer>
        <label class="labelled spread">
          <input
            type="checkbox"
            checked={microsoft}
            onChange={(event) => setMicrosoft(event.currentTarget.checked)}
          />
          Also ask Microsoft's symbol server, which learns the modules' names
        </label>
        <Button kind="primary" disabled={run.isRunning} onClick={load}>
          Load
        </Button>
      </footer>
      {run.isRunning && <Progress />}
      {run.error && <Pending error={run.error} />}
      {run.table && <SymbolResults table={run.table} />}
    </Dialog>
  );
}

export function Dialogs() {
  const Open = openDialog.value && { shortcuts: Shortcuts, notes: Notes, symbols: Symbols }[openDialog.value];
  return Open && <Open />;
}
