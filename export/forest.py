"""A forest as one tree ensemble node, with double thresholds so that it routes every row as the trainer does."""

import numpy as np

from growboost.export.builder import ML_DOMAIN, Builder, Value
from growboost.export.inputs import Inputs
from growboost.models import Encoder, Forest


def add_forest(graph: Builder, inputs: Inputs, encoder: Encoder, forest: Forest) -> Value:
    """Return the (n_rows, n_raw) raw scores, in double."""
    parts = []
    if encoder.numbers:
        parts.append(inputs.numbers(encoder))
    if encoder.categories:
        parts.append(graph.cast(inputs.categories(encoder.categories), np.float64))
    x = graph.transpose(graph.concat(parts))

    # One more tree, a single leaf of zero, keeps the node valid for a forest that has none.
    sizes = np.r_[np.diff(forest.starts), 1]
    feature, left = np.r_[forest.feature, -1], np.r_[forest.left, 0]
    threshold, gap_left = np.r_[forest.threshold, 0], np.r_[forest.gap_left, False]
    tree = np.repeat(np.arange(len(sizes)), sizes)
    node = np.arange(len(tree)) - forest.starts[tree]
    leaf = feature < 0

    # onnxruntime is quickest down the false branch, and a gap follows the larger child unless training saw gaps there.
    # So a node whose gaps go left swaps its children and asks if -x is at most the double just below -threshold.
    # An infinity has no such neighbour, and zero's is subnormal, which a host may be set to read as zero.
    mirrored = ~leaf & gap_left & np.isfinite(threshold) & (threshold != 0)
    leaves = graph.op(
        "TreeEnsembleRegressor",
        graph.concat([x, graph.op("Neg", x)], axis=1),
        domain=ML_DOMAIN,
        n_targets=len(forest.constant),
        nodes_treeids=tree.tolist(),
        nodes_nodeids=node.tolist(),
        nodes_modes=["LEAF" if is_leaf else "BRANCH_LEQ" for is_leaf in leaf.tolist()],
        nodes_featureids=np.where(leaf, 0, feature + encoder.n_channels * mirrored).tolist(),
        nodes_values_as_tensor=np.select([leaf, mirrored], [0.0, np.nextafter(-threshold, -np.inf)], threshold),
        nodes_missing_value_tracks_true=np.where(leaf | mirrored, 0, gap_left).tolist(),
        nodes_truenodeids=np.where(leaf, 0, left + mirrored).tolist(),
        nodes_falsenodeids=np.where(leaf, 0, left + ~mirrored).tolist(),
        target_treeids=tree[leaf].tolist(),
        target_nodeids=node[leaf].tolist(),
        target_ids=np.r_[forest.output, 0][tree[leaf]].tolist(),
        target_weights_as_tensor=np.r_[forest.value, 0.0][leaf],
    )
    # The node's output is float32 whatever its weights, so a large constant is added afterwards.
    return graph.op("Add", graph.cast(leaves, np.float64), graph.constant(forest.constant, np.float64))
