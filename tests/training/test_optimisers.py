import pytest
import torch

from pcqa.training.optimisers import Muon, compute_rate_factor


@pytest.mark.parametrize("shape", [(32, 48), (48, 32)])
def test_muon_matches_pytorch(shape):
    torch.manual_seed(0)
    initial = torch.randn(shape)
    actual, expected = initial.clone().requires_grad_(), initial.clone().requires_grad_()
    optimisers = Muon([actual], 0.01, 0.1), torch.optim.Muon([expected], 0.01, 0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        actual.grad = torch.randn(shape)
        expected.grad = actual.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (actual - expected).norm() < 0.03 * (expected - initial).norm()


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("halving", [1, 0.125, 0.0625]), ("exponential", [1, 0.99**39, 0.99**40]), ("step", [1, 1, 0.1])],
)
def test_stepwise_schedules(schedule, expected):
    assert [compute_rate_factor(schedule, epoch, 80) for epoch in (0.9, 39.9, 40)] == pytest.approx(expected)
