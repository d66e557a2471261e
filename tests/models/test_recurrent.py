import torch

from mrc_cli.models.layers.recurrent import reverse_sequences


def test_reversing_padded_rows_has_the_numerical_gradient():
    states = torch.randn(3, 5, 2, dtype=torch.float64, requires_grad=True)
    mask = torch.arange(5) < torch.tensor([[5], [1], [3]])
    assert torch.equal(reverse_sequences(states, mask)[2], states[2, [2, 1, 0, 3, 4]])
    assert torch.autograd.gradcheck(reverse_sequences, (states, mask))
