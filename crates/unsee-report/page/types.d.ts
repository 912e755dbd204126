// The JSON of `unsee::Exploration`, whose documentation explains each field.

interface Exploration {
  fingerprints: string[];
  id_column: string | null;
  rows: number[];
  ids: (string | null)[];
  before: Axis[];
  after: Axis[];
  colours: Colouring[];
  candidates: Portrait[];
  labels: [place: number, isInteresting: boolean][];
}

interface Axis {
  values: number[];
}

interface Colouring {
  name: string;
  is_ordered: boolean;
  legend: string[];
  codes: string;
}

interface Portrait {
  row: Row;
  score: number;
  columns: string[];
  known: number;
  drivers: number;
  twins: Row[];
  neighbours: Row[];
  views: [caption: string, picture: string][];
}

interface Row {
  place: number;
  p_value: number;
  cells: string[];
  picture: string | null;
}

type Label = "interesting" | "ordinary";
