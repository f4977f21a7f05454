import {
  type CompletionContext,
  acceptCompletion,
  autocompletion,
  closeBrackets,
  completeFromList,
  completionKeymap,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { SQLite, sql } from "@codemirror/lang-sql";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { TableView } from "../api/types";

const HIGHLIGHTS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--accent-text)" },
  { tag: [tags.string, tags.number], color: "var(--good)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

/** Those that Tracewell adds to SQLite's. */
const FUNCTIONS = ["stack_leaf", "stack_depth", "stack_frame", "stack_has", "percentile"];
/** Browsers limit how often the address may change, so not every key changes it. */
const PAUSE_MS = 100;

interface Props {
  text: string;
  views: TableView[];
  editor: RefObject<EditorView | null>;
  onRun: () => void;
  onEdit: (text: string) => void;
}

export function SqlEditor({ text, views, editor, onRun, onEdit }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const handlers = useRef({ onRun, onEdit });
  handlers.current = { onRun, onEdit };

  useLayoutEffect(() => {
    const columnsOf = (view: TableView) =>
      view.fields.map(({ name, description }) => ({ label: name, type: "property", info: description }));
    const schema = Object.fromEntries(views.map((view) => [view.name, columnsOf(view)]));
    const language = sql({ dialect: SQLite, schema, upperCaseKeywords: true });
    let pause: number | undefined;
    const keep = (): void => handlers.current.onEdit(view.state.doc.toString());
    const view = new EditorView({
      doc: editor.current?.state.doc,
      parent: element.current ?? undefined,
      extensions: [
        keymap.of([
          { key: "Mod-Enter", run: () => (handlers.current.onRun(), true) },
          { key: "Tab", run: acceptCompletion },
          // Enter always makes a new line, whatever is on offer.
          ...completionKeymap.filter(({ key }) => key !== "Enter"),
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        language,
        // The SQL language completes only qualified columns; this adds those of the tables that the query names.
        language.language.data.of({
          autocomplete: (context: CompletionContext) => {
            const word = context.matchBefore(/[\w.]+/);
            if (!word || word.text.includes(".")) return null;
            const words = new Set(context.state.doc.toString().toLowerCase().split(/\W+/));
            return {
              from: word.from,
              options: views.filter(({ name }) => words.has(name)).flatMap(columnsOf),
            };
          },
        }),
        language.language.data.of({ autocomplete: completeFromList(FUNCTIONS) }),
        autocompletion({ icons: false, defaultKeymap: false }),
        EditorView.updateListener.of(({ docChanged }) => {
          if (!docChanged) return;
          clearTimeout(pause);
          pause = window.setTimeout(keep, PAUSE_MS);
        }),
        EditorView.domEventHandlers({ blur: () => keep() }),
        closeBrackets(),
        history(),
        lineNumbers(),
        syntaxHighlighting(HIGHLIGHTS),
        EditorView.contentAttributes.of({ "aria-label": "SQL query" }),
      ],
    });
    editor.current = view;
    return () => {
      clearTimeout(pause);
      view.destroy();
    };
  }, [views, editor]);

  useLayoutEffect(() => {
    const view = editor.current;
    if (view && view.state.doc.toString() !== text)
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
  }, [text, editor]);

  return <div ref={element} class="sql-editor" />;
}
