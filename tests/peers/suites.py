"""Which of the peers' shipped tests run against us, and which are expected to fail, and why."""

from dataclasses import dataclass, field


@dataclass
class Suite:
    # Each test module, and the fewest answers that it must get from the engine.
    least_calls: dict[str, int]
    # Each of our modules, and the peer's modules in which its classes replace their namesakes.
    replace: dict[str, list[str]] = field(default_factory=dict)
    patch: bool = False
    # Each reason, and the names of the tests that must fail for it; "*" matches anything.
    expected_failures: dict[str, list[str]] = field(default_factory=dict)


SELECTION = "imblearn.under_sampling._prototype_selection.tests"
TIES = {
    "of two equally near rows it expects the later; we give the lower row number": [
        "test_k_and_radius_neighbors_duplicates[*"
    ]
}

SUITES = {
    "sklearn": Suite(
        replace={
            "fastproto.sklearn": [
                "sklearn.neighbors",
                "sklearn.neighbors._graph",
                "sklearn.neighbors._ball_tree",
                "sklearn.neighbors._kd_tree",
            ]
        },
        least_calls={
            "sklearn.neighbors.tests.test_neighbors": 1000,
            "sklearn.neighbors.tests.test_neighbors_pipeline": 20,
            "sklearn.neighbors.tests.test_neighbors_tree": 400,
            "sklearn.neighbors.tests.test_graph": 8,
        },
        expected_failures=TIES,
    ),
    "patch": Suite(
        patch=True,
        least_calls={
            "sklearn.neighbors.tests.test_neighbors": 1000,
            "sklearn.neighbors.tests.test_lof": 250,
            "sklearn.cluster.tests.test_dbscan": 40,
            "sklearn.cluster.tests.test_spectral": 2,
            "sklearn.manifold.tests.test_isomap": 150,
            "imblearn.over_sampling._smote.tests.test_smote": 2,
            "imblearn.over_sampling.tests.test_adasyn": 3,
        },
        expected_failures=TIES,
    ),
    "imblearn": Suite(
        replace={"fastproto.imblearn": ["imblearn.under_sampling"]},
        least_calls={
            f"{SELECTION}.test_allknn": 10,
            f"{SELECTION}.test_condensed_nearest_neighbour": 15,
            f"{SELECTION}.test_edited_nearest_neighbours": 4,
            f"{SELECTION}.test_nearmiss": 20,
            f"{SELECTION}.test_neighbourhood_cleaning_rule": 12,
            f"{SELECTION}.test_one_sided_selection": 10,
            f"{SELECTION}.test_repeated_edited_nearest_neighbours": 8,
            f"{SELECTION}.test_tomek_links": 5,
            "imblearn.combine.tests.test_smote_enn": 1,
            "imblearn.combine.tests.test_smote_tomek": 1,
        },
    ),
    "scipy": Suite(
        replace={"fastproto.scipy": ["scipy.spatial"]},
        least_calls={"scipy.spatial.tests.test_kdtree": 500},
        expected_failures={
            "boxsize is refused": [
                "Test_random_ball_periodic_KDTree::*",
                "Test_random_ball_far_periodic_KDTree::*",
                "Test_two_random_trees_*periodic_KDTree::*",
                "test_kdtree_pickle_boxsize[KDTree]",
                "test_kdtree_box*[KDTree]",
            ],
            "p other than 1, 2 and inf is refused": ["Test_random_ball_largep_issue9890_KDTree::*"],
            "count_neighbors is refused": [
                "Test_count_neighbors_KDTree::*",
                "test_kdtree_count_neighbous_multiple_r[KDTree]",
                "test_kdtree_count_neighbors_weighted[KDTree]",
                "test_kdtree_noncumulative_nondecreasing[KDTree]",
                "test_kdtree_empty_input[KDTree*",
                "test_len0_arrays[KDTree]",
            ],
            "sparse_distance_matrix is refused": ["Test_sparse_distance_matrix_KDTree::*"],
            "it reads the nodes of SciPy's own tree": [
                "test_kdtree_comparisons",
                "test_kdtree_tree_access",
                "test_kdtree_weights[KDTree]",
                "test_kdtree_duplicated_inputs[KDTree]",
            ],
            "it expects eps to admit pairs beyond r": ["test_query_pairs_eps[KDTree]"],
            "it expects `data` to be the caller's array; we copy it": ["test_kdtree_attributes"],
            "it hides os.cpu_count, which we do not need": ["test_ckdtree_parallel[KDTree]"],
            "our ValueError has other words, and names the row and column": [
                "test_kdtree_nan",
                "test_nonfinite_inputs_gh_18223",
            ],
        },
    ),
}
