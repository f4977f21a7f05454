import type { EditorView } from "@codemirror/view";
import { useMemo, useRef } from "preact/hooks";
import { fieldColumn } from "../grid/cells";
import { Grid } from "../grid/Grid";
import { useTable } from "../grid/useTable";
import { plural } from "../model/format";
import { rowsOf } from "../model/table";
import { useSort } from "../state/kept";
import { landmark, layout, summary, trace, update } from "../state/store";
import { Button } from "../ui/controls";
import { SqlEditor } from "./SqlEditor";

const example = () =>
  `SELECT name, pid, cpu_ns, command_line\nFROM ${landmark("processes")}\nORDER BY cpu_ns DESC`;

function Results({ query }: { query: string }) {
  const { data, asked, grid } = useTable("sql", { trace: trace.value, query }, useSort("sql", query));
  const sample = data ? rowsOf(data) : [];
  return (
    <>
      <Grid
        key={asked?.query}
        label="Results"
        columns={data?.fields.map((field) => fieldColumn(field, sample, field.name)) ?? []}
        empty="The query gave no rows."
        {...grid}
      />
      <footer class="status">{data && plural(data.total, "row")}</footer>
    </>
  );
}

export function Sql() {
  const editor = useRef<EditorView>(null);
  const query = layout.value.sql || example();
  const { views, records_view } = summary.value;
  const tables = useMemo(() => [records_view, ...views], [records_view, views]);
  const run = () => update({ sql: editor.current?.state.doc.toString() ?? "", sqlDraft: null });
  const keepDraft = (text: string) => update({ sqlDraft: text === query ? null : text }, true);
  const insert = (text: string) => {
    editor.current?.dispatch(editor.current.state.replaceSelection(text));
    editor.current?.focus();
  };
  return (
    <>
      <nav class="view-list schema" aria-label="Tables">
        <h3>Tables</h3>
        {[records_view, ...views.filter((view) => view.rows > 0)].map((view) => (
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
        <SqlEditor
          text={layout.value.sqlDraft ?? query}
          views={tables}
          editor={editor}
          onRun={run}
          onEdit={keepDraft}
        />
        <div class="toolbar">
          <Button kind="primary" icon="play" onClick={run}>
            Run
          </Button>
          <span class="muted">
            <kbd>Ctrl</kbd> <kbd>Enter</kbd> runs it. A query covers the whole trace, and its times are in
            nanoseconds.
          </span>
        </div>
        <Results query={query} />
      </div>
    </>
  );
}
