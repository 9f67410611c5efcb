import json, os
T = dict(nu=4.0, w_weight=0.7, w_loc=1.0, w_logloc=0.8, c_scale=-0.5, c_logscale=-0.5, w_scale=0.7, w_logscale=0.7, w_shape=0.9,
  c_wall=-0.8, w_wall=1.2, tight_scale=0.12, loose_scale=0.6, tight_weight=0.25, tight=0.3, neuron=0.7, repeat=0.3, learned=1.7, interior=2.0, rare=1.0,
  it1=3, it2=6, keep=4, margin=6.0, swaps=4, adds=2, beam=8.0, occam=0.9, skirt=0.6, look=2.0, knots=15.3, splits=2, hope=1.0, handicap=0.3, bold=20, min_add=2.5, min_split=1.0, min_swap=-6, min_drop=-15, cap=10, perm=0.0, mixed=1.2, exotic=2.0, hetero=1.0)
T.update(json.loads(os.environ.get("TUNE", "{}")))
