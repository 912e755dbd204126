"""Every kind of table gives the same numbers, and comes back as its own kind."""

import awkward
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import uproot
from astropy import units
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time

import unsee
from unsee._tables import as_arrow, named


def test_every_library_gives_the_same_scores(jets, density, tmp_path):
    right = density.scores(jets)
    assert right.index.equals(jets.index) and right.objid.equals(jets.objid)
    jets.to_parquet(tmp_path / "jets.parquet")
    Table.from_pandas(jets).write(tmp_path / "jets.fits")
    columns = {
        name: np.array(series.tolist(), series.dtype if name != "kind" else str) for name, series in jets.items()
    }
    arrow = pa.Table.from_pandas(jets)
    kinds = [
        (pl.from_pandas(jets), pl.DataFrame),
        (Table.read(tmp_path / "jets.fits"), Table),
        (Table.read(tmp_path / "jets.fits").as_array(), pa.Table),
        (pa.concat_tables([arrow[:0], arrow[:1000], arrow[1000:]]), pa.Table),
        (arrow.to_reader(), pa.Table),
        (tmp_path / "jets.parquet", pa.Table),
        (columns, pa.Table),
        (awkward.Array(columns), pa.Table),
        (jets.astype({"kind": "category"}).convert_dtypes().assign(mixed=[1, "a", None] * 1000), pd.DataFrame),
    ]
    for table, kind in kinds:
        found = density.scores(table)
        assert isinstance(found, kind)
        for name in ("objid", "score", "p_value"):
            np.testing.assert_array_equal(np.asarray(found[name]), right[name])


@pytest.mark.parametrize("library", ["np", "ak", None])
@pytest.mark.parametrize("make", ["mktree", "mkrntuple"])
def test_uproots_output_is_a_table(jets, tmp_path, library, make):
    with uproot.recreate(tmp_path / "jets.root") as file:
        getattr(file, make)("Events", {"a": jets.a.to_numpy(), "tracks": awkward.Array([[1.0], [], [2.0, 3.0]] * 1000)})
    tree = uproot.open(tmp_path / "jets.root")["Events"]
    if (library, make) == ("np", "mkrntuple"):
        table = tree.arrays(["a"], library=library)
    else:
        table = tree.arrays(library=library) if library else tree
    found = unsee.Density(features="a", steps=5).fit(table).score_samples(table)
    np.testing.assert_array_equal(found, unsee.Density(steps=5).fit(jets[["a"]]).score_samples(jets))


@pytest.mark.parametrize("known", [None, 2])
def test_an_array_may_have_any_order_and_type(known):
    x = np.random.default_rng(0).integers(0, 100, (300, 3)).astype(float)
    density = unsee.Density(known, steps=5).fit(x)
    forms = [np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], x[::-1].copy()[::-1], x.tolist(), np.ma.array(x)]
    for form in [*forms, *(x.astype(kind) for kind in (">f8", "f2", "f4", "u1", ">i4", "g", object))]:
        np.testing.assert_array_equal(density.score_samples(form), density.score_samples(x))


def test_memory_that_arrow_can_use_is_not_copied():
    x = np.ones((100, 3))
    assert named(as_arrow(x), "embedding")["embedding"].chunk(0).values.buffers()[1].address == x.ctypes.data
    frame = pd.DataFrame({"a": np.arange(100.0)})
    assert as_arrow(frame)["a"].chunk(0).buffers()[1].address == frame.a.to_numpy().ctypes.data


def test_masks_and_missing_ids_survive(jets, density):
    table = QTable.from_pandas(jets[:3])
    table["a"] = MaskedColumn(table["a"], mask=[False, True, False], unit=units.m)
    table["objid"] = MaskedColumn(table["objid"], mask=[True, False, False])
    found = density.scores(table)
    assert found["reason"].tolist() == [None, "a is missing", None]
    assert found["objid"].tolist() == [None, 2**63 + 2, 2**63 + 3]
    frame = jets[:3].assign(objid=pd.array([None, 2**63 + 2, 2**63 + 3], "UInt64"))
    assert density.scores(frame).objid.tolist() == [pd.NA, 2**63 + 2, 2**63 + 3]


def test_no_rows_give_no_rows(jets, density, eraser):
    assert list(density.scores(jets[:0]).columns) == list(density.scores(jets).columns)
    assert eraser.transform(jets[:0]).shape == (0, 2)


def test_odd_columns_do_no_harm_and_long_ids_stay_whole(jets, density):
    table = Table.from_pandas(jets[:2])
    table["when"], table["huge"] = Time([2020, 2021], format="jyear"), np.array([2**70, 1], object)
    assert density.scores(table)["score"].tolist() == density.scores(jets[:2]).score.tolist()
    columns = {**jets[:2].to_dict("list"), "objid": [2**63 + 1, 5]}
    assert [int(own) for own in density.scores(columns)["objid"].to_pylist()] == [2**63 + 1, 5]


def test_an_empty_column_of_lists_has_no_type_to_get_wrong():
    frame = pd.DataFrame({"e": list(np.random.default_rng(0).normal(size=(50, 3)))})
    assert len(unsee.Density(steps=5).fit(frame).scores(frame[:0])) == 0


@pytest.mark.parametrize("suffix", [None, "fits", "parquet", "ecsv", "h5"])
def test_astropy_units_are_compared_and_copied(jets, tmp_path, suffix):
    def build_input(unit):
        table = Table({"a": jets.a.to_numpy(), "mass": jets.mass.to_numpy()}, units={"a": unit})
        if suffix is None:
            return table
        options = {"path": "jets", "serialize_meta": True} if suffix == "h5" else {}
        table.write(tmp_path / f"jets.{suffix}", overwrite=True, **options)
        return tmp_path / f"jets.{suffix}"

    model = unsee.Density("mass", steps=5).fit(build_input("km/s"))
    assert model.sample(given=Table({"mass": [0.0]}))["a"].unit == units.km / units.s
    with pytest.raises(ValueError, match="column 'a' has the unit 'm"):
        model.scores(build_input("m/s"))


def test_a_shifted_column_gets_a_warning(jets, density):
    with pytest.warns(UserWarning, match="column 'a' is shifted or scaled"):
        density.scores(jets.assign(a=jets.a * 1000))
