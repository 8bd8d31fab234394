# The FLRSHA entries of signing.json, as initialisers of the `vector` in vectors.c.
.[] | select(.scheme == "flrsha") | . as $key | .entries[]
| "{\(if $key.suite == "ascon" then 1 else 2 end), \($key.epoch_length), \(.index), "
  + "\($key.device_id | @json), \($key.seeds | add | @json), \(.entry | @json)},"
