"""The metrics that are not learned, and the features of 3D-NSS. `scoring.registry` lists their entry points."""
