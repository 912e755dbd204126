"""The estimators, against closed forms and scikit-learn's own checks."""

import numpy as np
import pandas as pd
import pytest
from conftest import make_jets
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import unsee


class Roomy:
    """Many checks fit to fewer rows than unsee takes, so those get their rows several times, each a little changed."""

    def _fit(self, X, join, other=None, **changed):
        table = unsee._tables.as_arrow(X)
        if isinstance(table, np.ndarray) and len(table) < 30:
            table = np.concatenate([table * (1 + copy / 1000) for copy in range(-(-30 // len(table)))])
        return super()._fit(table, join, other, **changed)


class Eraser(Roomy, unsee.Eraser):
    pass


class Density(Roomy, unsee.Density):
    pass


class Autoencoder(Roomy, unsee.Autoencoder):
    pass


@parametrize_with_checks([Eraser(steps=3), Density(steps=3), Autoencoder(steps=3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_density_has_the_closed_form(density):
    test = make_jets(1000, seed=1)
    right = norm.logpdf(test.a - 2 * test.mass) + norm.logpdf(test.b - 3 * (test.kind == "heavy"))
    found = density.score_samples(test)
    assert found.index.equals(test.index) and abs(found - right).median() < 0.12
    assert density.score(test) == pytest.approx(right.mean(), abs=0.06)
    drawn = density.sample(given=test[["mass", "kind"]])
    assert drawn.index.equals(test.index) and (drawn.a - 2 * test.mass).std() == pytest.approx(1, abs=0.1)
    assert density.sample(5).equals(density.sample(5)) and not density.sample(5, random_state=1).equals(
        density.sample(5)
    )


def test_the_eraser_inverts_and_edits(jets, eraser):
    residual = eraser.transform(jets)
    assert residual.index.equals(jets.index) and residual.corrwith(jets.mass).abs().max() < 0.08
    for form in (residual, residual.to_numpy()):
        back = eraser.inverse_transform(form, join=jets[["mass", "kind"]])
        assert np.abs(np.asarray(back) - jets[["a", "b"]].to_numpy()).mean() < 0.05
    edited = eraser.edit(jets, {"mass": 1, "kind": "light"})
    assert (edited.a - (jets.a - 2 * jets.mass + 2)).abs().median() < 0.15 and (edited.kind == "light").all()


def test_a_pipeline_on_an_array_is_cloned_and_cross_validated(jets):
    x = jets[["a", "b", "mass"]].to_numpy()
    pipeline = make_pipeline(
        unsee.Eraser(known=2, steps=400), unsee.Density(steps=50, flow=["lu", {"affine": {"passive": 1}}])
    )
    # The residual is standard normal.
    assert cross_val_score(pipeline, x, cv=2) == pytest.approx(-np.log(2 * np.pi * np.e), abs=0.1)
    assert clone(pipeline).fit(x)[-1].sample(7).shape == (7, 2)


def test_labels_find_ids_that_pandas_wrote_as_floats(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "k"])
    found = unsee.discover(table.assign(id=range(1000, 1200)), "k", steps=5)
    pd.DataFrame({"id": [1007, None], "label": ["yes", None]}).to_csv(tmp_path / "labels.csv", index=False)
    assert found.rerank(tmp_path / "labels.csv").query("rank == 1").id.tolist() == [1007]


def test_images_go_through_an_autoencoder():
    rng = np.random.default_rng(0)
    level = rng.uniform(40, 200, 200)
    images = (level[:, None, None, None] + rng.normal(0, 3, (200, 8, 8, 3))).astype(np.uint8)
    autoencoder = unsee.Autoencoder(architecture="mlp", latent=3, steps=200).fit(images)
    latents = autoencoder.transform(images)
    back = autoencoder.inverse_transform(latents)
    assert latents.shape == (200, 3) and back.shape == images.shape and np.abs(back - images.astype(float)).mean() < 6
    eraser = clone(unsee.Eraser("level", autoencoder=autoencoder, steps=300)).fit(images, join={"level": level})
    edited = eraser.edit(images, {"level": 100}, join={"level": level})
    assert edited["edited"].combine_chunks().to_numpy_ndarray().mean((1, 2, 3)).std() < level.std() / 4


def test_the_unfolder_has_the_closed_form():
    rng = np.random.default_rng(0)
    z = rng.normal(size=6000)
    x = (z + rng.normal(size=6000))[:, None]
    unfolder = clone(unfolder_of := unsee.Unfolder(steps=400)).fit(x, z)
    draws = unfolder.sample([[1.0], [-1.0]], 4000)
    assert draws.shape == (2, 4000, 1) and not hasattr(unfolder_of, "summary_")
    assert draws.mean((1, 2)) == pytest.approx([0.5, -0.5], abs=0.07) and draws.var(1) == pytest.approx(0.5, abs=0.07)
    assert (unfolder.inverse_transform(z)[:, 0] - z).std() == pytest.approx(1, abs=0.05)
    data = pd.DataFrame({"x0": x[:, 0] + 0.5})
    assert unfolder.transform(data).y0.mean() == pytest.approx(0.25, abs=0.05)
    assert unfolder.unfold(data, 1, iterations=6).y0.mean() == pytest.approx(0.5, abs=0.07)
    bins = unfolder.histograms(data, bins={"y0": [0.5]}, iterations=6)
    assert bins.unfolded.tolist() == pytest.approx([3000, 3000], rel=0.06) and np.stack(bins.covariance).shape == (2, 2)


def test_a_template_and_a_calibration(jets):
    template = (
        unsee.Eraser("mass", features="a", leave_out={"mass": (0, 0.5)}, steps=400).fit(jets).template(jets, "mass")
    )
    assert template.mass.isna().equals(jets.mass.between(0, 0.5)) and template.a.mean() == pytest.approx(0.49, abs=0.12)
    table, summary = unsee.calibrate(jets, "a", "mass")
    assert (table.p_value - norm.sf(jets.a - 2 * jets.mass)).abs().mean() < 0.02 and "1/JSD" in repr(summary)


def test_discover_finds_the_odd_row_and_shows_itself(jets, tmp_path):
    odd = jets[:600].copy()
    odd.loc[odd.index[7], "b"] = 30
    found = unsee.discover(odd.rename(columns={"b": "<b>"}), ["mass", "kind"], steps=100, output=tmp_path)
    assert found.scores.score.idxmax() == odd.index[7] and found.summary["candidates"][0]["id"] == str(2**63 + 8)
    assert found.residuals.index.equals(odd.index) and (tmp_path / "report.html").exists()
    assert found._repr_html_().startswith("<iframe") and "<b>" not in found._repr_html_()


def test_a_loaded_or_discovered_model_is_cloned_with_its_roles(jets, density, tmp_path):
    density.save(tmp_path / "model")
    for own in (unsee.Density.load(tmp_path / "model"), unsee.discover(jets[:200], ["mass", "kind"], steps=5).density):
        assert clone(own).set_params(steps=5).fit(jets)._model.columns("density") == (["a", "b"], ["mass", "kind"])


def test_columns_are_never_guessed_wrongly(jets, tmp_path):
    x = jets[["a", "b", "mass"]].to_numpy()
    assert unsee.Density(1, steps=5).fit(pd.DataFrame(x, columns=[1, 2, 3]))._model.columns("density")[1] == ["1"]
    (of_array := unsee.Density(2, steps=5).fit(x)).save(tmp_path / "array")
    unsee.Density(steps=5).fit(pd.DataFrame(x, columns=["x1", "x2", "x0"])).save(tmp_path / "frame")
    assert unsee.Density.load(tmp_path / "array").score(x) == of_array.score(x) == of_array.score(pd.DataFrame(x))
    for name, rows in [("array", np.c_[x[:, 0], x]), ("frame", x)]:
        with pytest.raises(ValueError, match="features|by name"):
            unsee.Density.load(tmp_path / name).score(rows)


def test_labels_go_by_the_pandas_index_where_there_is_no_id(jets):
    found = unsee.discover(jets[:200].drop(columns="objid"), "mass", steps=5)
    assert found.rerank({jets.index[3]: "interesting"})["rank"].idxmin() == jets.index[3]
