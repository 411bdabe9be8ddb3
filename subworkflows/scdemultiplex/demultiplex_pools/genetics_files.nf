// The files of a genetic tool's output that the command reads. souporcell's folder also holds a BAM.

include { geneticsKinds; prefixBefore; setOf } from './genetics_names'
include { entriesOf; isOnWeb                 } from './staging'

def filesOfKind(kind, folder) {
    return entriesOf(folder).findAll { entry -> prefixBefore(kind.parts + (kind.lists ?: []), entry) != null }
}

// A list of files to stage side by side. `source` is a file, a folder, or a list of files.
def geneticsFiles(source) {
    if (source instanceof Collection) {
        return source
    }
    if (source.isDirectory()) {
        def entries = entriesOf(source)
        def found = geneticsKinds().find { kind -> entries.any { entry -> prefixBefore(kind.parts.take(1), entry) != null } }
        return found ? filesOfKind(found, source) : [source]
    }
    def named = setOf(source)
    if (named && isOnWeb(source)) {
        error("${source.toUriString()} is read with the files beside it, which cannot be listed at a web address. Download them.")
    }
    def beside = named ? filesOfKind(named, source.parent) : []
    // One folder may hold several pools' files, each under a prefix of its own.
    def several = beside.findResults { entry -> prefixBefore(named.parts, entry) }.unique().size() > 1
    return beside.findAll { entry -> !several || prefixBefore(named.parts + (named.lists ?: []), entry) == prefixBefore(named.parts, source) } ?: [source]
}
