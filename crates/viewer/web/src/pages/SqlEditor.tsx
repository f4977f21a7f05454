import {
  type CompletionContext,
  acceptCompletion,
  autocompletion,
  closeBrackets,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { SQLite, sql } from "@codemirror/lang-sql";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { View } from "../api/types";

const HIGHLIGHTS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--accent-text)" },
  { tag: [tags.string, tags.number], color: "var(--good)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

interface Props {
  text: string;
  views: View[];
  editor: RefObject<EditorView | null>;
  onRun: () => void;
}

export function SqlEditor({ text, views, editor, onRun }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const run = useRef(onRun);
  run.current = onRun;

  useLayoutEffect(() => {
    const columnsOf = (view: View) =>
      view.fields.map(({ name, description }) => ({ label: name, type: "property", info: description }));
    const schema = Object.fromEntries(views.map((view) => [view.name, columnsOf(view)]));
    const language = sql({ dialect: SQLite, schema, upperCaseKeywords: true });
    const view = new EditorView({
      parent: element.current ?? undefined,
      extensions: [
        keymap.of([
          { key: "Mod-Enter", run: () => (run.current(), true) },
          { key: "Tab", run: acceptCompletion },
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
        autocompletion({ icons: false }),
        closeBrackets(),
        history(),
        lineNumbers(),
        syntaxHighlighting(HIGHLIGHTS),
        EditorView.contentAttributes.of({ "aria-label": "SQL query" }),
      ],
    });
    editor.current = view;
    return () => view.destroy();
  }, [views, editor]);

  useLayoutEffect(() => {
    const view = editor.current;
    if (view && view.state.doc.toString() !== text)
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
  }, [text, views, editor]);

  return <div ref={element} class="sql-editor" />;
}
