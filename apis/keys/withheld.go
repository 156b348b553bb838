package keys

// AnnotationWithheld is on a resource that was composed by a render that read a Secret, and stays for
// the resource's life. None of its values is shown. It lists, in JSON, the paths that have held secret ones.
const AnnotationWithheld = StatePrefix + "withheld"
