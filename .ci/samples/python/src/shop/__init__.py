import six

RATE = len(six.b("x")) * 1
