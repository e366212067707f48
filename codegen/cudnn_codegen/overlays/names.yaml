# Mends what the snake-case rule spells badly, in the names of functions, parameters and fields.
format: 1

words:
  work_space: workspace
  im_2_col: im2col
  b_2_b: b2b
  conv_1d: conv1d
  v_2: v2
  temp_2: temp2
  alpha_1: alpha1
  alpha_2: alpha2
  dim_a: dims
  stride_a: strides
  pad_a: pads
  padding_a: pads
  dilation_a: dilations
  pad_before_a: pad_before
  pad_after_a: pad_after
  fold_a: fold
  ouput: output
  xdesc: x_desc
  ydesc: y_desc
  dxdesc: dx_desc
  dydesc: dy_desc
  d_xd_means: dx_dmeans
  d_means: dmeans
  d_bn: dbn
  d_norm: dnorm
  rstatus: runtime_status
  stream_id: stream
