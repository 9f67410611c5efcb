import json, os
T = dict(nu=4.0, w_weight=0.7, w_loc=1.0, w_logloc=0.8, c_scale=-0.5, c_logscale=-0.5, w_scale=0.7, w_logscale=0.7, w_shape=0.9,
  c_wall=-1.5, w_wall=1.5, tight_scale=0.12, loose_scale=0.6, tight_weight=0.25, tight=1.0, neuron=1.0, repeat=0.3, learned=1.0, interior=2.0, rare=1.0,
  it1=3, it2=6, keep=4, margin=6.0, swaps=4, adds=2, beam=3.0, occam=1.0, skirt=1.0, look=2.0, knots=15.3, splits=2)
T.update(json.loads(os.environ.get("TUNE", "{}")))
