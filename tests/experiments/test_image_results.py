"""The stored runs on MNIST-1D use the published networks, and one shuffle."""

from fcvscnn_utils._experiments.digits import DigitNetwork, Digits


def test_digit_networks_have_the_published_numbers_of_weights():
    models = [DigitNetwork(kind).recipe(None, "cpu").make_model() for kind in ("fc", "cnn")]
    assert [sum(w.numel() for w in model.parameters()) for model in models] == [15_210, 5_210]


def test_one_shuffle_serves_training_and_test_digits():
    plain, shuffled = (Digits(each).load(None, seed=1) for each in (False, True))
    (x, y), (test_x, _) = plain.sample(4000), plain.test_sample(1000)
    (moved, moved_y), (moved_test, _) = shuffled.sample(4000), shuffled.test_sample(1000)
    order = [x[0].tolist().index(value) for value in moved[0].tolist()]
    assert order != sorted(order) and moved_y.equal(y)
    assert moved.equal(x[:, order]) and moved_test.equal(test_x[:, order])
