// Nextflow cannot list a folder at a web address. It would take the folder's page for a file, and find no file's companions.

include { setOf   } from '../../scdemultiplex/demultiplex_pools/genetics_names'
include { isOnWeb } from '../../scdemultiplex/demultiplex_pools/staging'

def isWebPage(path) {
    def start = path.withInputStream { stream -> new String(stream.readNBytes(200), 'ISO-8859-1') }
    return start.find(/(?i)^\W*<(!doctype html|html|head|pre)/) != null
}

// Why this input would not arrive whole, or null.
def webProblem(path) {
    if (!isOnWeb(path)) {
        return null
    }
    def advice = 'Download the files or, for a matrix, name an .h5 or a .tar.gz'
    if (setOf(path) || path.name =~ /(?i)[.]mtx([.]gz|[.]bz2)?\z/) {
        return "is one of several files that are read together, and the others cannot be found at a web address. ${advice}"
    }
    return isWebPage(path) ? "is a web page or a folder, whose files cannot be listed at a web address. ${advice}" : null
}
