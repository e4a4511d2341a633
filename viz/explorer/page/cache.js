// The state that the pass `decode` keeps.

function cacheView() {}
