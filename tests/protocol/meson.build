test('protocol', executable('test-protocol',
    'main.c', 'test_channel.c', 'test_codec.c', 'test_frame.c', 'test_half.c', 'test_infer.c', 'test_messages.c',
    dependencies: [protocol, check]),
  suite: 'daemon', timeout: 120)
