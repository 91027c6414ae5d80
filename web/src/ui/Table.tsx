import type { Key, ReactNode } from "react";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  numeric?: boolean;
  width?: number | string;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  rowKey: (row: Row) => Key;
}

/** Renders every row, so it is for short lists. */
export function Table<Row>({ label, columns, rows, rowKey }: Props<Row>) {
  const classOf = (column: Column<Row>) => (column.numeric ? "number" : undefined);
  return (
    <table className="table" aria-label={label}>
      <thead>
        <tr>
          {columns.map((column, index) => (
            <th key={index} className={classOf(column)} style={{ width: column.width }}>
              {column.title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={rowKey(row)}>
            {columns.map((column, index) => (
              <td key={index} className={classOf(column)}>
                {column.cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
