"""GC-PCQA (Chen et al.): two rings of views through a backbone, then a graph network on each ring."""
