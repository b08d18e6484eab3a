"""GC-PCQA after its backbone: attention on each level, a graph network on each ring, and the head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from pcqa.models.gc_pcqa.config import GcPcqaConfig
from pcqa.models.layers import FeatureNorm, ScoringNetwork
from pcqa.render.rings import count_ring_views

_WIDTHS = 512, 128, 32, 1
_CHANNEL_REDUCTION = 16
_RING_INDICES = {"both": (0, 1), "horizontal": (0,), "vertical": (1,)}


class AttentionPooling(nn.Module):
    """The global mean of F + S * G * F, with spatial weights S and channel weights G."""

    def __init__(self, channels: int):
        super().__init__()
        bottleneck = max(1, channels // _CHANNEL_REDUCTION)
        self.spatial = nn.Linear(channels, 1, bias=False)
        self.channel = nn.Sequential(nn.Linear(channels, bottleneck, False), nn.Linear(bottleneck, channels, False))

    def forward(self, maps: Tensor) -> Tensor:
        # G is constant over positions, so it factors out of the mean and no second map is allocated.
        maps = maps.flatten(0, 1).flatten(2).float()
        mean = maps.mean(dim=2)
        spatial = torch.sigmoid(self.spatial.weight[None].expand(maps.shape[0], -1, -1) @ maps)
        weighted = (spatial @ maps.transpose(1, 2))[:, 0] / maps.shape[2]
        return mean + torch.sigmoid(self.channel(mean)) * weighted


def build_ring_adjacency(view_count: int) -> Tensor:
    """Return D^-1/2 A D^-1/2, where A joins each view to itself and its two neighbours."""
    identity = torch.eye(view_count)
    adjacency = (identity + identity.roll(1, 0) + identity.roll(-1, 0)).clamp(max=1)
    return adjacency / adjacency.sum(dim=1, keepdim=True)


class RingNetwork(nn.Module):
    """Four graph convolutions, read out as five numbers."""

    def __init__(self, feature_count: int, view_count: int, config: GcPcqaConfig):
        super().__init__()
        adjacency = build_ring_adjacency(view_count) if config.graph == "gcn" else torch.eye(view_count)
        self.adjacency = nn.Buffer(adjacency, persistent=False)
        shapes = zip((feature_count, *_WIDTHS), _WIDTHS, strict=False)
        self.weights = nn.ParameterList(nn.init.xavier_normal_(torch.empty(shape)) for shape in shapes)
        norms = [nn.BatchNorm1d(view_count) if config.norm == "nodes" else FeatureNorm(w) for w in _WIDTHS[:-1]]
        self.norms = nn.ModuleList([*norms, nn.Identity()])
        readouts = [nn.Linear(size, 1) for size in (*_WIDTHS[:-1], view_count)]
        self.readouts = nn.ModuleList(readouts)
        # On inputs of unit variance, softplus is nearly linear.
        for norm, readout in zip(norms, readouts, strict=False):
            nn.init.constant_(norm.weight, config.gain)
            readout.weight.data /= config.gain

    def forward(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the five numbers, and each view's features before the last layer."""
        layers = []
        for weight, norm in zip(self.weights, self.norms, strict=True):
            nodes = softplus(norm(self.adjacency @ (nodes @ weight)))
            layers.append(nodes)
        means = [layer.mean(dim=1) for layer in layers]
        pairs = zip(self.readouts, [*means[:-1], nodes[:, :, 0]], strict=True)
        return torch.cat([*(readout(summary) for readout, summary in pairs), means[-1]], dim=1), layers[-2]


class GcPcqaNetwork(ScoringNetwork):
    def __init__(self, config: GcPcqaConfig, channels: Sequence[int]):
        super().__init__()
        self.config, self.view_count = config, count_ring_views(config.stride)
        self.ring_indices = _RING_INDICES[config.rings]
        self.attention = nn.ModuleList(map(AttentionPooling, channels))
        self.standardise = FeatureNorm(sum(channels)) if config.norm == "features" else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)
        self.rings = nn.ModuleList(RingNetwork(sum(channels), self.view_count, config) for _ in self.ring_indices)
        self.head = nn.Linear(5 * len(self.rings), 1)
        self.guess = nn.Linear(_WIDTHS[-2], 1)  # the auxiliary head on each view, for training

    def forward(self, *levels: Tensor) -> Tensor:
        return self.predict_from_nodes(self.pool_maps(*levels))[0]

    def pool_maps(self, *levels: Tensor) -> Tensor:
        """Map each level's (clouds, views, channels, height, width) to (clouds * views, features)."""
        return torch.cat([pool(maps) for pool, maps in zip(self.attention, levels, strict=True)], dim=1)

    def predict_from_nodes(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the score of each cloud, and the features of its views."""
        nodes = self.dropout(self.standardise(nodes)).reshape(-1, 2, self.view_count, nodes.shape[1])
        if self.training and self.config.turn_rings:
            nodes = nodes.roll(int(torch.randint(self.view_count, ())), dims=2)
        outputs = [ring(nodes[:, index]) for ring, index in zip(self.rings, self.ring_indices, strict=True)]
        readouts, views = (torch.cat(tensors, dim=1) for tensors in zip(*outputs, strict=True))
        return self.to_rating_scale(self.head(readouts)[:, 0]), views
