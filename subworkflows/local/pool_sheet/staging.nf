// What Nextflow's staging of users' files needs help with.

def realPath(path) {
    return path.scheme == 'file' ? path.toRealPath() : path
}

// Nextflow leaves these bare in a task's script, where the shell could turn them into another file's name.
def bareCharacters() {
    return /[\x24*?\[\]{}\t\r\n]/
}

def shellCharacter(path) {
    return (realPath(path).toString() + path.name).find(bareCharacters())
}

def fileStamp(path) {
    return "${path.toUriString()} ${path.size()} ${path.lastModified()}".toString()
}

// The file itself, or a copy under a harmless name. A link would not do, as Nextflow stages a link's target.
def stageable(path) {
    if (!shellCharacter(path)) {
        return path
    }
    def copy = workflow.workDir.resolve("renamed/${fileStamp(path).md5()}/${path.name.replaceAll(bareCharacters(), '_')}")
    if (!copy.exists() || copy.size() != path.size()) {
        realPath(path).copyTo(copy)
    }
    return copy
}

// -resume looks at a folder's own date only, and would miss a matrix that was replaced inside it.
def folderStamp(paths) {
    def inside = paths
        .findAll { path -> path && path.isDirectory() }
        .collectMany { folder -> java.nio.file.Files.walk(realPath(folder), 5).withCloseable { stream -> stream.toList() } }
    return inside.findAll { path -> path.isFile() }.collect { path -> fileStamp(path) }.sort().join('\n').md5()
}
