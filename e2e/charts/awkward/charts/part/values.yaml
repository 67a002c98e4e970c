size: {width: 1000000}
exports:
  shared: {colour: teal}
