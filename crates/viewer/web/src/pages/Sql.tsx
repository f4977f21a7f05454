import type { EditorView } from "@codemirror/view";
import { useRef } from "preact/hooks";
import { useQuery } from "../api/useQuery";
import { fieldColumn } from "../grid/cells";
import { Grid } from "../grid/Grid";
import { usePage } from "../grid/usePage";
import { plural } from "../model/format";
import { rowAt, rowsOf } from "../model/table";
import { landmark, layout, summary, trace, update } from "../state/store";
import { Button } from "../ui/controls";
import { SqlEditor } from "./SqlEditor";

const example = () =>
  `SELECT name, pid, cpu_ns, command_line\nFROM ${landmark("processes")}\nORDER BY cpu_ns DESC`;

function Results({ query }: { query: string }) {
  const { page, onScroll } = usePage();
  const { data, asked, error, loading } = useQuery("sql", { trace: trace.value, query, ...page });
  const sample = data ? rowsOf(data) : [];
  return (
    <>
      <Grid
        label="Results"
        columns={data?.fields.map((field) => fieldColumn(field, sample, field.name)) ?? []}
        count={data?.total}
        row={(index) => rowAt(data, asked?.offset, index)}
        empty="The query gave no rows."
        {...{ error, loading, onScroll }}
      />
      <footer class="status">{data && plural(data.total, "row")}</footer>
    </>
  );
}

export function Sql() {
  const editor = useRef<EditorView>(null);
  const query = layout.value.sql || example();
  const { views } = summary.value;
  const run = () => update({ sql: editor.current?.state.doc.toString() ?? "" });
  const insert = (text: string) => {
    editor.current?.dispatch(editor.current.state.replaceSelection(text));
    editor.current?.focus();
  };
  return (
    <>
      <nav class="view-list schema" aria-label="Tables">
        <h3>Tables</h3>
        {views
          .filter((view) => view.rows > 0)
          .map((view) => (
            <details key={view.name}>
              <summary data-hint={view.question}>{view.name}</summary>
              {view.fields.map((field) => (
                <button
                  key={field.name}
                  type="button"
                  data-hint={field.description}
                  onClick={() => insert(field.name)}
                >
                  {field.name}
                </button>
              ))}
            </details>
          ))}
      </nav>
      <div class="page">
        <SqlEditor text={query} views={views} editor={editor} onRun={run} />
        <div class="toolbar">
          <Button kind="primary" icon="play" onClick={run}>
            Run
          </Button>
          <span class="muted">
            <kbd>Ctrl</kbd> <kbd>Enter</kbd> runs it. A query covers the whole trace, and its times are in
            nanoseconds.
          </span>
        </div>
        <Results key={query} query={query} />
      </div>
    </>
  );
}
