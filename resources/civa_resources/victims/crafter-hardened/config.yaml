agent:
  conhead: {act: silu, layers: 1, norm: rms, output: binary, units: 128}
  contdisc: true
  dec:
    simple:
      act: silu
      bspace: 8
      depth: 8
      kernel: 2
      layers: 3
      mults: [1, 3, 6, 8]
      norm: rms
      outer: false
      strided: true
      units: 128
    typ: simple
  dyn:
    rssm: {absolute: false, act: silu, blocks: 8, classes: 16, deter: 256, 
        dynlayers: 1, hidden: 192, imglayers: 2, norm: rms, obslayers: 1, stoch: 
        32, unimix: 0.01}
    typ: rssm
  enc:
    simple:
      act: silu
      depth: 8
      kernel: 2
      layers: 3
      mults: [2, 4, 8, 12]
      norm: rms
      outer: false
      strided: true
      symlog: true
      units: 1024
    typ: simple
  horizon: 333.0
  policy: {act: silu, layers: 3, maxstd: 1.0, minstd: 0.1, norm: rms, unimix: 
      0.01, units: 192}
  policy_dist_cont: bounded_normal
  policy_dist_disc: categorical
  rewhead: {act: silu, bins: 255, layers: 1, norm: rms, output: symexp_twohot, 
      units: 128}
  valnorm: {impl: none}
  value: {act: silu, bins: 255, layers: 3, norm: rms, output: symexp_twohot, 
      units: 128}
env:
  crafter:
    area: [64, 64]
    length: 10000
    limit: null
    size: [64, 64]
task: crafter_reward
