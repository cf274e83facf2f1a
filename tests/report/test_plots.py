import io
import shutil
import subprocess
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import font_manager
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix
from sklearn.preprocessing import scale

import kinlearn as kl
from kinlearn import report
from kinlearn.report.tree import tree_nodes
from kinlearn.report.wording import legible

TREE = kl.LabelTree([[["a", "b", "c"], ["d"]], [["a", "b"], ["c"], ["d"]]], rare=["b"])


def words_in(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_categories_colour_labels_and_mark_the_groups_that_cross_them():
    root = tree_nodes(TREE, {"a": "x", "b": "y", "c": "x"})
    a, b, c, d = root.leaves()
    assert a.colour == c.colour and len({a.colour, b.colour, d.colour}) == 3
    assert [node.labels for node in root.walk() if node.crossing] == [["a", "b"]]
    assert root.legend() == {"x": a.colour, "y": b.colour}
    assert not any(node.crossing for node in tree_nodes(TREE).walk())


@pytest.mark.parametrize("n_labels", [1, 6, 31, 159])
def test_a_drawn_tree_names_each_label_once_inside_the_picture(n_labels):
    names = [f"label number {number}" for number in range(n_labels)]
    layers = [[names[n : n + size] for n in range(0, n_labels, size)] for size in (60, 12, 3)]
    chart = report.plot_tree(kl.LabelTree(layers))
    assert [word for word in words_in(chart.to_svg()) if word.startswith("label")] == names
    corners = [
        corner for text in chart.axes[0].texts for corner in text.get_window_extent().corners()
    ]
    assert all(chart.bbox.contains(*corner) for corner in corners)


def test_odd_names_stay_text_in_svg(news):
    for chart in (report.plot_tree(news.model.label_tree_), report.plot_affinity(news.model)):
        words = words_in(chart.to_svg())
        assert {*news.odd[1:], "top_up\\ufffe"} <= set(words)
        assert any(word.startswith("<script>") for word in words)


def test_dot_has_an_edge_into_every_block_and_label():
    dot = report.tree_dot(TREE)
    assert dot.count("->") == 2 + 3 + 4
    assert 'label="b*"' in dot


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_odd_names_as_they_are(news):
    dot = report.tree_dot(news.model.label_tree_).encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True).stdout
    assert set(words_in(svg)) == {legible(name) for name in news.model.classes_}


@pytest.mark.skipif(
    "Noto Sans CJK JP" not in font_manager.get_font_names(), reason="needs a Japanese font"
)
def test_a_saved_picture_has_a_glyph_for_japanese(news):
    with warnings.catch_warnings(action="error"):
        report.plot_affinity(news.model).savefig(picture := io.BytesIO(), format="png")
    assert picture.getvalue().startswith(b"\x89PNG")


def test_the_heat_map_is_in_tree_order(news):
    model = news.model
    axes = report.plot_affinity(model, 1).axes[0]
    order = [model.classes_.tolist().index(label) for label in model.label_tree_.labels]
    assert np.allclose(axes.images[0].get_array(), model.affinity_[1][order][:, order].clip(0))
    ticks = {tick.get_text(): tick.get_position()[1] for tick in axes.get_yticklabels()}
    assert ticks["coffee"] == model.label_tree_.labels.index("coffee")


def test_the_training_curve_and_eigenvalues_show_the_models_own(news):
    lines = report.plot_training(news.model).axes[0].lines
    assert lines[1].get_ydata().tolist() == news.model.history_["held_out"]
    dots, threshold = report.plot_eigenvalues(news.model).axes[0].collections[-2:]
    assert np.allclose(dots.get_offsets()[:, 1], news.model.spectra_[-1]["eigenvalues"])
    assert threshold.get_segments()[0][0, 1] == news.model.spectra_[-1]["threshold"]


@pytest.mark.parametrize("learned", [False, True])
def test_a_projection_is_the_first_two_principal_components(wine, learned):
    chart = report.plot_projection(wine.model, wine.X, wine.y, learned)
    expected = PCA(2).fit_transform(wine.model.transform(wine.X) if learned else scale(wine.X))
    drawn = chart.axes[0].collections[0].get_offsets()
    assert np.allclose(np.sort(pdist(drawn)), np.sort(pdist(expected)), atol=1e-3)
    assert {text.get_text().strip() for text in chart.legends[0].texts} == set(wine.y)


def test_outliers_do_not_squash_a_projection(wine):
    X = wine.X.copy()
    X.iloc[:2] *= 1000
    axes = report.plot_projection(kl.MMC().fit(wine.X, wine.y), X).axes[0]
    usual, far = (np.asarray(dots.get_offsets()) for dots in axes.collections)
    assert len(far) == 2 and "2 rows further out" in axes.get_title("right")
    assert (np.ptp(usual, axis=0) > 0.4 * np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)).all()


@pytest.mark.parametrize("learned", [False, True])
def test_one_sparse_column_can_be_projected(learned):
    X, y = sparse.csr_array(np.arange(12.0)[:, None]), np.arange(12) // 6
    chart = report.plot_projection(kl.MMC().fit(X, y), X, y, learned)
    across, up = chart.axes[0].collections[0].get_offsets().T
    assert len(set(across)) == 12 and not up.any()


def test_the_confusion_matrix_matches_scikit_learns(wine):
    drawn = np.zeros((3, 3), dtype=int)
    for text in report.plot_confusion(wine.model, wine.X, wine.y).axes[0].texts:
        drawn[text.get_position()[::-1]] = int(text.get_text())
    assert (drawn == confusion_matrix(wine.y, wine.model.predict(wine.X))).all()


def test_the_most_important_column_comes_first(wine):
    axes = report.plot_importance(wine.model, top=3).axes[0]
    shares = wine.model.metric_.feature_importances_
    assert axes.get_yticklabels()[0].get_text() == wine.X.columns[shares.argmax()]
    assert [bar.get_width() for bar in axes.patches] == sorted(shares, reverse=True)[:3]


@pytest.mark.parametrize("metric", [kl.AutoMetric, kl.BaggedMMC])
def test_exactly_one_candidate_stands_out(wine, metric):
    bars = report.plot_candidates(metric(random_state=0).fit(wine.X, wine.y)).axes[0].patches
    colours = [bar.get_facecolor() for bar in bars]
    assert sorted(map(colours.count, set(colours))) == [1, len(bars) - 1]


def test_a_plot_without_its_material_says_so(wine, news):
    with pytest.raises(kl.InputError, match="did not choose"):
        report.plot_candidates(kl.MMC().fit(wine.X, wine.y))
    with pytest.raises(kl.InputError, match="pass X"):
        report.plot_projection(wine.model, learned=False)
    with pytest.raises(kl.InputError, match="one class per row"):
        report.plot_confusion(news.model, news.X, news.y)
